-- Brings orders to the state that a database or a file gives them. A script, because each step
-- depends on the answer before it: a CANCEL by user after a refused IMPORT would end another order.
--
-- ARGV[1]: 'look' to report each order's present state, or 'put'.
-- ARGV[2]: the longest brief hold, in ms. ARGV[3]: when the last brief hold so far ends.
-- ARGV[4...]: one JSON object for each order.
-- Reply: ARGV[3] anew, the server's time, and a word for each order up to the first that must wait.
local sale = KEYS[1]
local brief_max, brief_end = tonumber(ARGV[2]), tonumber(ARGV[3])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function call(command, first, ...)
  local arguments = { 'SECKILL.' .. command, sale, unpack(first) }
  for _, argument in ipairs({ ... }) do
    arguments[#arguments + 1] = argument
  end
  arguments[#arguments + 1] = 'FORMAT'
  arguments[#arguments + 1] = 'JSON'
  return cjson.decode(redis.call(unpack(arguments)) or error({ err = 'ERR the sale has just been deleted' }))
end

local function is_live(state)
  return state == 'placed' or state == 'confirmed'
end

local function is_same(job, order)
  local wanted = {}
  for _, line in ipairs(job.lines) do
    wanted[line.item] = line.qty
  end
  for _, line in ipairs(order.items) do
    if wanted[line.item] ~= line.qty then
      return false
    end
  end
  return order.user == job.user and #order.items == #job.lines
end

local function newest_unnamed(user)
  local offset = 0
  repeat
    local page = call('ORDERS', { 'USER', user }, 'OFFSET', offset)
    for _, order in ipairs(page) do
      if order.id == cjson.null then
        return order
      end
    end
    offset = offset + #page
  until #page == 0
end

-- The order's state in Redis, or 'absent', or 'taken' where another order stands in its place.
local function look(job)
  if job.id then
    local order = call('ORDERS', { 'ORDER', job.id })[1]
    if order then
      return (not job.user or is_same(job, order)) and order.state or 'taken'
    end
    return call('CHECK', { '-', 'ORDER', job.id }).status == 'ORDER_CANCELLED' and 'cancelled' or 'absent'
  end
  local order = newest_unnamed(job.user)
  if job.number then
    return order and order.number == job.number and order.state or 'taken'
  elseif order and job.from_file and order.imported == 1 and is_same(job, order) then
    return order.state
  elseif not order or not is_live(order.state) then
    return 'absent'
  elseif order.imported == 1 and order.expires_at ~= cjson.null and order.expires_at <= brief_end then
    return 'wait'
  end
  -- The database has a row of its own for this live order, however alike the two are.
  return job.from_file and is_live(job.state) and is_same(job, order) and order.state or 'taken'
end

local function settle(command, job, ...)
  return call(command, job.id and { 'ORDER', job.id } or { 'USER', job.user }, ...).status
end

local function import(job, ...)
  local reply = call('IMPORT', job.purchase, ...)
  return reply.status == 'ALL_HELD' and reply.retry_at <= brief_end and 'wait' or reply.status
end

local items, items_read = {}, 0

local function rules_of(name)
  while not items[name] do
    local page = call('ITEMS', { 'OFFSET', items_read }, 'COUNT', 1000)
    assert(#page > 0, 'an order names an item that the sale lacks')
    for _, item in ipairs(page) do
      items[item.item] = item
    end
    items_read = items_read + #page
  end
  return items[name]
end

-- Gives the CONFIG arguments that lift each pause and limit in the order's way, and that put it back.
local function obstacles(job)
  local gates, found = { { scope = {}, rules = call('INFO', {}) } }, {}
  for _, line in ipairs(job.lines) do
    if line.item ~= cjson.null then
      gates[#gates + 1] = { scope = { 'ITEM', line.item }, rules = rules_of(line.item) }
    end
  end
  for _, gate in ipairs(gates) do
    local lift, back = { unpack(gate.scope) }, { unpack(gate.scope) }
    local function add(rule, lifted, value)
      lift[#lift + 1], back[#back + 1] = rule, rule
      lift[#lift + 1], back[#back + 1] = lifted, value
    end
    if gate.rules.paused == 1 then
      add('PAUSED', 'NO', 'YES')
    end
    if gate.rules.limit ~= cjson.null then
      add('LIMIT', 'NONE', string.format('%d', gate.rules.limit))
    end
    if #lift > #gate.scope then
      found[#found + 1] = { lift = lift, back = back }
    end
  end
  return found
end

-- IMPORT cannot name an unnamed order. CONFIRM LATE can, but cancels it unless a BUY would win.
-- So the stock is checked first, and the rules that IMPORT skips are lifted where no buyer sees it.
local function confirm_late(job)
  for _, line in ipairs(job.lines) do
    local item = line.item == cjson.null and {} or { 'ITEM', line.item }
    if tonumber(redis.call('SECKILL.STOCK.GET', sale, unpack(item))) < line.qty then
      return brief_end >= now and 'wait' or 'NOT_ENOUGH'
    end
  end
  local lifted = call('CHECK', job.purchase).status == 'OK' and {} or obstacles(job)
  for _, obstacle in ipairs(lifted) do
    redis.call('SECKILL.CONFIG', sale, unpack(obstacle.lift))
  end
  local answer = redis.pcall('SECKILL.CONFIRM', sale, 'USER', job.user, 'LATE')
  -- The sale's limit comes last, since an item cannot be given one above it.
  for index = #lifted, 1, -1 do
    redis.call('SECKILL.CONFIG', sale, unpack(lifted[index].back))
  end
  return type(answer) == 'table' and error(answer) or answer
end

local function advance(job, state)
  local is_open = state == 'placed' or state == 'expired'
  if job.state == 'confirmed' and state == 'cancelled' then
    return 'ORDER_CANCELLED'
  elseif job.state == 'confirmed' and is_open then
    if job.id then
      return import(job, 'CONFIRMED')
    end
    return state == 'placed' and settle('CONFIRM', job) or confirm_late(job)
  elseif job.state == 'refunded' and is_live(state) and settle('CONFIRM', job) == 'OK' then
    return settle('REFUND', job)
  elseif (job.state == 'cancelled' or job.state == 'refunded') and is_open then
    return settle('CANCEL', job)
  end
  return 'same'
end

-- IMPORT records no order that has ended, so this one is held briefly and ends again.
local function create_ended(job, state)
  local hold = state == 'expired' and 2 or brief_max / 2
  local answer
  repeat
    answer = job.user and import(job, 'UNTIL', string.format('%d', now + hold))
    hold = hold * 2
  until answer ~= 'ORDER_EXPIRED' or hold > brief_max
  if answer == 'OK' and state == 'expired' then
    brief_end = math.max(brief_end, now + hold / 2)
    return answer
  elseif answer == 'OK' then
    return advance(job, 'placed')
  elseif answer == 'wait' then
    return answer
  end
  -- With no stock to pass through, a voided id at least never buys again.
  return job.id and settle('CANCEL', job) or 'same'
end

local function create(job)
  if job.state == 'confirmed' then
    return import(job, 'CONFIRMED')
  elseif job.state ~= 'placed' then
    return create_ended(job, job.state)
  end
  local answer = import(job, 'UNTIL', job.deadline or 'NONE')
  return answer == 'ORDER_EXPIRED' and create_ended(job, 'expired') or answer
end

local words = {}
for index = 4, #ARGV do
  local job = cjson.decode(ARGV[index])
  local word = look(job)
  if ARGV[1] == 'put' and word ~= 'taken' and word ~= 'wait' then
    word = word == 'absent' and create(job) or advance(job, word)
  end
  if word == 'wait' then
    break
  end
  words[#words + 1] = word
end
return { brief_end, now, words }
