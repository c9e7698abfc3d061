-- Each host's last report. KEYS: a hash of the reports, and a sorted set of when each came.
-- Times are Redis's, so that the hosts' clocks need not agree.
local reports, times = KEYS[1], KEYS[2]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- ARGV: 'read', the greatest age, how many at most, and the host to leave out. Newest first.
if ARGV[1] == 'read' then
  local found = {}
  for _, host in ipairs(redis.call('ZRANGE', times, '+inf', now - ARGV[2], 'BYSCORE', 'REV', 'LIMIT', 0, ARGV[3])) do
    found[#found + 1] = host ~= ARGV[4] and redis.call('HGET', reports, host) or nil
  end
  return found
end

-- ARGV: 'send', the greatest age, how many to keep, the host, and its report.
if redis.call('EXISTS', times) == 0 then
  redis.call('DEL', reports)
end
redis.call('HSET', reports, ARGV[4], ARGV[5])
redis.call('ZADD', times, now, ARGV[4])
local expired = redis.call('ZRANGE', times, '-inf', now - ARGV[2], 'BYSCORE')
local surplus = redis.call('ZRANGE', times, 0, -1 - ARGV[3])
for _, host in ipairs(#expired > #surplus and expired or surplus) do
  redis.call('HDEL', reports, host)
  redis.call('ZREM', times, host)
end
redis.call('PEXPIRE', reports, ARGV[2])
redis.call('PEXPIRE', times, ARGV[2])
