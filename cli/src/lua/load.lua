-- Runs STOCK.SET with each list of arguments in ARGV[1], which is JSON.
-- Reply: nil, or the place (from 0) and the error of the first that fails.
for index, arguments in ipairs(cjson.decode(ARGV[1])) do
  local reply = redis.pcall('SECKILL.STOCK.SET', KEYS[1], unpack(arguments))
  if reply ~= 'OK' then
    return { index - 1, reply.err or reply }
  end
end
return false
