-- Goes before every script of the journal. KEYS begin with one partition's meta, journal and
-- pending set; ARGV[1] is the deployment, and then the mark of the format.
--
-- Ids stay strings throughout: Lua's numbers cannot hold 64 bits.
local meta, journal, pending = KEYS[1], KEYS[2], KEYS[3]

local deployment, format = string.match(ARGV[1], '(%d+)(.*)')
-- So to a host of another format no epoch is intact, and it adds nothing to the journal.
local replid = replid .. format

local recorded = redis.call('HMGET', meta, 'deployment', 'replid', 'epoch', 'tail', 'flushed')
if recorded[1] and recorded[1] ~= deployment then
  return redis.error_reply('ERR these keys belong to another database; ' ..
    'give this one its own --redis-prefix, or delete them')
end
local epoch, tail, flushed = recorded[3] or '0', tonumber(recorded[4]), tonumber(recorded[5])

-- Whether this Redis has kept everything since the epoch began.
local intact = recorded[2] == replid and redis.call('EXISTS', journal, pending) == 2

