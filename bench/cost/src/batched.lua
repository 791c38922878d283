-- shortest.lua for many users, with as few calls as can be and one digit of reply for each user.
-- KEYS: stock, buyers. ARGV: users.
local left, count = tonumber(redis.call('GET', KEYS[1]) or 0), #ARGV
if left == 0 then return string.rep('0', count) end
local known = redis.call('SMISMEMBER', KEYS[2], unpack(ARGV))
local ample = left >= count
if ample and redis.call('SADD', KEYS[2], unpack(ARGV)) == count then
  redis.call('DECRBY', KEYS[1], count)
  return string.rep('1', count)
end
-- Somebody is here twice, or the stock ends within this batch.
local answers, winners, won = {}, {}, {}
for i, user in ipairs(ARGV) do
  if #winners == left then
    answers[i] = 0
  elseif known[i] == 1 or won[user] then
    answers[i] = 2
  else
    answers[i], winners[#winners + 1], won[user] = 1, user, true
  end
end
if #winners > 0 then
  if not ample then redis.call('SADD', KEYS[2], unpack(winners)) end
  redis.call('DECRBY', KEYS[1], #winners)
end
return table.concat(answers)
