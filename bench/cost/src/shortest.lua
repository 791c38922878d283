-- The least that is correct: no overselling, one unit a user. KEYS: stock, buyers. ARGV: user.
local left = redis.call('GET', KEYS[1])
if not left or left == '0' then return 0 end
if redis.call('SADD', KEYS[2], ARGV[1]) == 0 then return 2 end
redis.call('DECR', KEYS[1])
return 1
