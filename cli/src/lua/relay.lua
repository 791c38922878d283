-- Appends events to a stream, KEYS[1], and moves the sale's cursor in a hash, KEYS[2].
-- ARGV: the sale, the cursor before, the cursor after, then seq, type and JSON for each event.
local stream, cursors = KEYS[1], KEYS[2]
local sale, from, to = ARGV[1], ARGV[2], ARGV[3]
if (redis.call('HGET', cursors, sale) or '0') ~= from then
  return 0
end
-- A script is not rolled back, so if HSET is going to be refused, let that happen before any XADD.
redis.call('HSET', cursors, sale, from)
for at = 4, #ARGV, 3 do
  redis.call('XADD', stream, '*', 'sale', sale, 'seq', ARGV[at], 'type', ARGV[at + 1], 'event', ARGV[at + 2])
end
redis.call('HSET', cursors, sale, to)
return 1
