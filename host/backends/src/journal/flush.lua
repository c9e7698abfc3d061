-- Everything but likes, for one partition. ARGV[2] is the operation.
local operation = ARGV[2]

-- Names this run of the server. What it has received as a replica is part of the name (from Redis 7
-- on), because a replica's data gives way to its master's.
local function process()
  return (string.match(redis.call('INFO', 'server'), 'run_id:(%x+)') or replid) .. ' '
    .. (string.match(redis.call('INFO', 'stats'), 'total_net_repl_input_bytes:(%d+)') or '')
end

-- Notes which process has the replication id. Failing to is harmless: it can only cause a warning.
local function note_process()
  redis.pcall('HSET', meta, 'process', replid .. ' ' .. process())
end

-- 0 if Redis may have lost something since the epoch began, 1 if the partition is intact, and 2 if
-- it has everything under a new replication id, as after a first replica attached. A promotion
-- leaves the old id in master_replid2; those other changes clear it. A sealed epoch gives 2 as well,
-- since it has had nothing to lose.
local function condition()
  local noted = redis.call('HGET', meta, 'process') or ''
  if intact then
    if string.sub(noted, 1, #replid) ~= replid then
      note_process()
    end
    return 1
  end
  local is_whole = recorded[2] == '' or recorded[2] and redis.call('EXISTS', journal, pending) == 2
    and string.find(replication, 'master_replid2:0+%s') and noted == recorded[2] .. ' ' .. process()
  return is_whole and 2 or 0
end

-- Returns the partition's condition, its epoch, tail and last trim, about ARGV[3] likes from
-- after the position ARGV[4], whether there are more, and whether any up to there await a trim.
if operation == 'read' then
  local entries, likes, from, more = {}, 0, '(' .. ARGV[4], true
  while more and likes < tonumber(ARGV[3]) do
    local page = redis.call('XRANGE', journal, from, '+', 'COUNT', 32)
    for _, entry in ipairs(page) do
      local payload = entry[2][2]
      entries[#entries + 1] = { entry[1], entry[2][1], payload }
      -- A like takes at least 27 bytes.
      likes = likes + 1 + #payload / 64
      from = '(' .. entry[1]
    end
    more = #page == 32
  end
  local untrimmed = #redis.call('XRANGE', journal, '-', ARGV[4], 'COUNT', 1)
  return { condition(), epoch, tail or 0, flushed or 0, entries, more and 1 or 0, untrimmed }
end

-- KEYS[4] is the set of edited targets, KEYS[5..] are users' hashes, and ARGV[3..] the users. Returns
-- each hash that is in use and has neither unflushed likes nor an outdated target, else nothing.
if operation == 'inspect' then
  local hashes = {}
  for i = 1, #KEYS - 4 do
    local held = intact and redis.call('HMGET', KEYS[i + 4], 'lease', 'born') or {}
    local settled = string.sub(held[1] or '', 1, #epoch + 1) == epoch .. '-'
      and not redis.call('ZSCORE', pending, 'u' .. ARGV[i + 2])
    local fields = settled and redis.call('HGETALL', KEYS[i + 4]) or {}
    for j = 1, #fields, 2 do
      settled = settled and not is_outdated(KEYS[4], held[2], fields[j])
    end
    hashes[i] = settled and fields or {}
  end
  return hashes
end

-- Adds the targets ARGV[4..] to the set KEYS[4], which then lasts for ARGV[3]. A new epoch outdates every
-- hash anyway. Deleting first lets this run when Redis is out of memory.
if operation == 'outdate' then
  if intact then
    redis.call('ZREMRANGEBYSCORE', KEYS[4], '-inf', edits - KEPT_EDITS)
    if redis.call('EXISTS', KEYS[4]) == 0 and edits > 0 then
      -- It has expired or been evicted, so no earlier hash can rely on it.
      edits = edits + KEPT_EDITS
    end
    for i = 4, #ARGV do
      edits = edits + 1
      redis.call('ZADD', KEYS[4], edits, ARGV[i])
    end
    redis.call('HSET', meta, 'edits', edits)
    redis.call('PEXPIRE', KEYS[4], ARGV[3])
  end
  return
end

-- Forgets everything up to the position ARGV[3]-ARGV[4], which the database has.
if operation == 'trim' then
  local seq = tonumber(ARGV[4])
  redis.call('XTRIM', journal, 'MINID', ARGV[3] .. '-' .. string.format('%d', seq + 1))
  if ARGV[3] == epoch and seq > flushed then
    redis.call('ZREMRANGEBYSCORE', pending, '-inf', ARGV[4])
    redis.call('HSET', meta, 'flushed', ARGV[4])
  end
  return
end

local function restrict(version)
  if tonumber(version) > tonumber(restrictions) then
    redis.call('HSET', meta, 'restrictions', version)
  end
end

-- Even if the partition is not intact, since its next epoch may have been reserved before this version.
if operation == 'restrict' then
  return restrict(ARGV[3])
end

-- Begins the epoch ARGV[3] with the restrictions ARGV[4], unless a later one has begun. If the operation
-- is 'seal', that epoch takes no likes. Deleting first lets this run when Redis is out of memory.
-- Returns whether nothing was lost of the epoch that this ends.
local had_everything = true
if tonumber(ARGV[3]) > tonumber(epoch) then
  had_everything = condition() > 0
  redis.call('DEL', pending)
  redis.call('XADD', journal, ARGV[3] .. '-0', 'epoch', '')
  -- A member that no trim removes, so that the set's absence means that it was lost.
  redis.call('ZADD', pending, '+inf', 'kept')
  redis.call('HSET', meta, 'deployment', deployment, 'replid', operation == 'seal' and '' or replid,
    'epoch', ARGV[3], 'tail', 0, 'flushed', 0)
  restrict(ARGV[4])
  note_process()
end
return had_everything and 1 or 0
