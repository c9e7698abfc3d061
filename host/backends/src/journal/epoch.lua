-- Goes before every script of the journal. KEYS begin with one partition's meta, journal and
-- pending set; ARGV[1] is the deployment, and then the mark of the format.
--
-- Ids stay strings throughout: Lua's numbers cannot hold 64 bits.
local meta, journal, pending = KEYS[1], KEYS[2], KEYS[3]

local deployment, format = string.match(ARGV[1], '(%d+)(.*)')
-- So to a host of another format no epoch is intact, and it adds nothing to the journal.
local replid = replid .. format

local recorded = redis.call('HMGET', meta, 'deployment', 'replid', 'epoch', 'tail', 'flushed', 'edits',
  'restrictions')
if recorded[1] and recorded[1] ~= deployment then
  return redis.error_reply('ERR these keys belong to another database; ' ..
    'give this one its own --redis-prefix, or delete them')
end
local epoch, tail, flushed = recorded[3] or '0', tonumber(recorded[4]), tonumber(recorded[5])

-- Whether this Redis has kept everything since the epoch began.
local intact = recorded[2] == replid and redis.call('EXISTS', journal, pending) == 2

-- The version of the bans and locks that a host must know of before it may add a change.
local restrictions = recorded[7] or '0'

-- Each target that is edited or deleted gets the next number, and the set `edited` has the last of them.
-- A user's hash notes in `born` how far those numbers had come when it began.
local edits, KEPT_EDITS = tonumber(recorded[6]) or 0, 4096

-- Whether a hash may be wrong about a target that it has a field for.
local function is_outdated(edited, born, target)
  born = tonumber(born) or 0
  return edits > born and (edits - born > KEPT_EDITS or redis.call('EXISTS', edited) == 0
    or tonumber(redis.call('ZSCORE', edited, target) or 0) > born)
end
