-- Gives items their lost totals, rules and STOCK.ADD ids. No buyer sees the steps between.
-- ARGV[1]: what the ids of this script's own steps start with. ARGV[2...]: one JSON object for each item.
-- The reply has for each OK, NOT_ENOUGH if more than its total is held or sold, or an error's text.
local sale = KEYS[1]

local function info()
  return cjson.decode(redis.call('SECKILL.INFO', sale, 'FORMAT', 'JSON'))
end

-- Gives the error, if there is one.
local function try(command, job, rest)
  local arguments = { 'SECKILL.' .. command[1], sale, command[2] }
  for _, list in ipairs({ job.item, rest }) do
    for _, argument in ipairs(list) do
      arguments[#arguments + 1] = argument
    end
  end
  local reply = redis.pcall(unpack(arguments))
  return type(reply) == 'table' and reply.err
end

-- Moves the total as far as it can go. The id tells a later restore that no stock came or went.
local function shift(job, delta)
  local available = tonumber(redis.call('SECKILL.STOCK.GET', sale, unpack(job.item))) or 0
  delta = math.max(delta, -available)
  local id = string.format('%s%d', ARGV[1], info().version)
  return delta ~= 0 and try({ 'STOCK.ADD', string.format('%d', delta) }, job, { 'ID', id })
end

local function restore(job)
  local fault = try({ 'STOCK.SET', job.total }, job, { 'NX', unpack(job.rules) })
  if #job.rules > 0 then
    fault = fault or try({ 'CONFIG' }, job, job.rules)
  end
  -- A resent STOCK.ADD must find its id, or it would add the units again.
  for _, restock in ipairs(job.restocks) do
    fault = fault or shift(job, -tonumber(restock.delta))
    fault = fault or try({ 'STOCK.ADD', restock.delta }, job, { 'ID', restock.id })
  end
  local refusal = try({ 'STOCK.SET', job.total }, job, {})
  if refusal and refusal:find('held or sold', 1, true) then
    -- More is sold than should have been on offer, so nothing more may be.
    refusal = shift(job, -math.huge) or 'NOT_ENOUGH'
  end
  return fault or refusal or 'OK'
end

local sale_limit = info().limit
local answers, is_lifted = {}, false
for index = 2, #ARGV do
  local job = cjson.decode(ARGV[index])
  -- An item may keep a limit above the sale's, but cannot be given one.
  if not is_lifted and sale_limit ~= cjson.null and job.limit > sale_limit then
    redis.call('SECKILL.CONFIG', sale, 'LIMIT', 'NONE')
    is_lifted = true
  end
  answers[index - 1] = restore(job)
end
if is_lifted then
  redis.call('SECKILL.CONFIG', sale, 'LIMIT', string.format('%d', sale_limit))
end
return answers
