-- What a named BUY with a hold does: safe resends, one unit a user, a deadline and an event.
-- KEYS: stock, buyers, orders, deadlines, events. ARGV: user, order id.
local user, id = ARGV[1], ARGV[2]
local owner = redis.call('HGET', KEYS[3], id)
if owner then return owner == user and 1 or 3 end
local left = redis.call('GET', KEYS[1])
if not left or left == '0' then return 0 end
if redis.call('SADD', KEYS[2], user) == 0 then return 2 end
redis.call('DECR', KEYS[1])
redis.call('HSET', KEYS[3], id, user)
-- The entry's id starts with the time, which saves a call to TIME. The score is when the hold began.
local entry = redis.call('XADD', KEYS[5], '*', 'u', user, 'o', id)
redis.call('ZADD', KEYS[4], string.sub(entry, 1, 13), id)
return 1
