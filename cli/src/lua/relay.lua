-- Appends events to a stream, KEYS[1], and moves the sale's cursor in a hash, KEYS[2].
-- ARGV: the sale, the field for the id of its latest diverged entry, the cursor and that id before,
-- the cursor after, then seq, type and JSON for each event.
local stream, cursors = KEYS[1], KEYS[2]
local sale, warning_field, from, warning, to = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local stored = redis.call('HMGET', cursors, sale, warning_field)
if (stored[1] or '0') ~= from or (stored[2] or '') ~= warning then
  return 0
end
-- A script is not rolled back, so if HSET is going to be refused, let that happen before any XADD.
redis.call('HSET', cursors, sale, from)
for at = 6, #ARGV, 3 do
  local id = redis.call('XADD', stream, '*', 'sale', sale, 'seq', ARGV[at], 'type', ARGV[at + 1], 'event', ARGV[at + 2])
  if ARGV[at + 1] == 'diverged' then
    redis.call('HSET', cursors, warning_field, id)
  end
end
redis.call('HSET', cursors, sale, to)
return 1
