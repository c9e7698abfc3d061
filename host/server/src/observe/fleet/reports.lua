-- Each host's last report, with its brief and its sketch. KEYS: a hash of the reports, and a sorted set of when each came.
-- Times are Redis's, so that the hosts' clocks need not agree.
local reports, times = KEYS[1], KEYS[2]

-- ARGV: 'erase', and the text that no report may have.
if ARGV[1] == 'erase' then
  local all = redis.call('HGETALL', reports)
  for i = 1, #all, 2 do
    if string.find(all[i + 1], ARGV[2], 1, true) then
      redis.call('HDEL', reports, all[i])
    end
  end
  return {}
end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- ARGV: 'read' or 'send', the greatest age of what is returned, the most hosts, and this host.
-- Returns one field of each other host, newest first.
local function others(suffix)
  local fields = {}
  for _, host in ipairs(redis.call('ZRANGE', times, '+inf', now - ARGV[2], 'BYSCORE', 'REV', 'LIMIT', 0, ARGV[3])) do
    fields[#fields + 1] = host ~= ARGV[4] and host .. suffix or nil
  end
  local found = {}
  for _, value in ipairs(#fields > 0 and redis.call('HMGET', reports, unpack(fields)) or {}) do
    found[#found + 1] = value or nil
  end
  return found
end

-- One more ARGV: the field's suffix.
if ARGV[1] == 'read' then
  return others(ARGV[5])
end

-- More ARGV: how long to keep a report, the report, its brief and its sketch.
local is_new = redis.call('ZADD', times, now, ARGV[4]) == 1
-- Reports without times would never be removed.
if is_new and #redis.call('ZRANGE', times, 0, 1) == 1 then
  redis.call('DEL', reports)
end
is_new = redis.call('HSET', reports, ARGV[4], ARGV[6], ARGV[4] .. ':brief', ARGV[7], ARGV[4] .. ':sketch', ARGV[8]) > 0 or is_new

-- Tidying up takes as many commands as all the rest, so it is done only about twice a minute.
if is_new or time[1] % 30 == 0 then
  local expired = redis.call('ZRANGE', times, '-inf', now - ARGV[5], 'BYSCORE')
  local surplus = redis.call('ZRANGE', times, 0, -1 - ARGV[3])
  for _, host in ipairs(#expired > #surplus and expired or surplus) do
    redis.call('HDEL', reports, host, host .. ':brief', host .. ':sketch')
    redis.call('ZREM', times, host)
  end
  redis.call('PEXPIRE', reports, ARGV[5])
  redis.call('PEXPIRE', times, ARGV[5])
end
return others(':brief')
