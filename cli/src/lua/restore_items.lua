-- Gives items their lost totals, rules and STOCK.ADD ids. No buyer sees the steps between.
-- ARGV: one JSON object for each item. The reply has nil or a refusal for each.
local sale = KEYS[1]

local function try(command, amount, job, rest)
  local arguments = { command, sale, amount, unpack(job.item) }
  for _, argument in ipairs(rest) do
    arguments[#arguments + 1] = argument
  end
  local reply = redis.pcall(unpack(arguments))
  return type(reply) == 'table' and reply.err
end

local function restore(job)
  -- A resent STOCK.ADD must find its id, or it would add the units again.
  for _, restock in ipairs(job.restocks) do
    try('SECKILL.STOCK.SET', restock.before, job, {})
    try('SECKILL.STOCK.ADD', restock.delta, job, { 'ID', restock.id })
  end
  local refusal = try('SECKILL.STOCK.SET', job.total, job, job.rules)
  if refusal and refusal:find('held or sold', 1, true) then
    -- More is sold than should have been on offer, so nothing more may be.
    local available = redis.call('SECKILL.STOCK.GET', sale, unpack(job.item))
    if available ~= '0' then
      try('SECKILL.STOCK.ADD', '-' .. available, job, {})
    end
  end
  return refusal
end

local sale_limit = cjson.decode(redis.call('SECKILL.INFO', sale, 'FORMAT', 'JSON')).limit
local refusals, is_lifted = {}, false
for index, text in ipairs(ARGV) do
  local job = cjson.decode(text)
  -- An item may keep a limit above the sale's, but cannot be given one.
  if not is_lifted and sale_limit ~= cjson.null and job.limit > sale_limit then
    redis.call('SECKILL.CONFIG', sale, 'LIMIT', 'NONE')
    is_lifted = true
  end
  refusals[index] = restore(job)
end
if is_lifted then
  redis.call('SECKILL.CONFIG', sale, 'LIMIT', string.format('%d', sale_limit))
end
return refusals
