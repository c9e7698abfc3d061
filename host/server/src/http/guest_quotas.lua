-- Counts one use against an address's quota. Returns 0, or the milliseconds until there is room.
-- The field `counter` holds how many different members have been counted.
local key, counter, member = KEYS[1], ARGV[1], ARGV[2]
local limit, max_fields, window_ms = tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5]

if redis.call('HGET', key, member) then
  return 0
end
local count, fields = tonumber(redis.call('HGET', key, counter) or 0), redis.call('HLEN', key)
if count >= limit or fields >= max_fields then
  return math.max(redis.call('PTTL', key), 1)
end
redis.call('HSET', key, counter, count + 1, member, 1)
if fields == 0 then
  redis.call('PEXPIRE', key, window_ms)
end
return 0
