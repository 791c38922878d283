-- INFO and one page of ITEMS or ORDERS, with no purchase between them.
-- ARGV: the command; for ITEMS an offset, for ORDERS the number of the first order; a count.
local info = redis.call('SECKILL.INFO', KEYS[1], 'FORMAT', 'JSON')
if not info then
  return false
end
local offset = tonumber(ARGV[2])
if ARGV[1] == 'SECKILL.ORDERS' then
  -- They come newest first, so every new order moves the offsets.
  offset = math.max(0, cjson.decode(info).orders - offset)
end
return { info, redis.call(ARGV[1], KEYS[1], 'OFFSET', offset, 'COUNT', ARGV[3], 'FORMAT', 'JSON') }
