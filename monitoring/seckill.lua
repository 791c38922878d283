#!lua flags=no-writes,allow-stale
-- For the Redis exporter's -script option: hands it each number in INFO seckill.
-- Without the flags above, a write pause or a stale replica would stop the scrape.
local fields = {}
for name, number in redis.call("INFO", "seckill"):gmatch("\n(seckill_[%w_]+):(%d+)\r") do
  fields[#fields + 1] = name
  fields[#fields + 1] = number
end
return fields
