-- The flusher's side of one partition. ARGV[2] is the operation.
local operation = ARGV[2]

-- Returns whether the partition is intact, its epoch, tail and last trim, its oldest entries up to
-- about ARGV[3] likes, and whether it has more.
if operation == 'read' then
  local entries, likes, from = {}, 0, '-'
  while likes < tonumber(ARGV[3]) do
    local page = redis.call('XRANGE', journal, from, '+', 'COUNT', 32)
    for _, entry in ipairs(page) do
      local payload = entry[2][2]
      entries[#entries + 1] = { entry[1], entry[2][1], payload }
      -- A like takes at least 17 bytes, and seldom twice that.
      likes = likes + 1 + #payload / 32
      from = '(' .. entry[1]
    end
    if #page < 32 then
      break
    end
  end
  local more = redis.call('XLEN', journal) > #entries
  return { intact and 1 or 0, epoch, tail or 0, flushed or 0, entries, more and 1 or 0 }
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

-- Begins the epoch ARGV[3], unless a later one has begun. If the operation is 'seal', that epoch
-- takes no likes. Deleting first lets this run when Redis is out of memory.
if tonumber(ARGV[3]) > tonumber(epoch) then
  redis.call('DEL', pending)
  redis.call('XADD', journal, ARGV[3] .. '-0', 'epoch', '')
  -- A member that no trim removes, so that the set's absence means that it was lost.
  redis.call('ZADD', pending, '+inf', 'kept')
  redis.call('HSET', meta, 'deployment', ARGV[1], 'replid', operation == 'seal' and '' or replid,
    'epoch', ARGV[3], 'tail', 0, 'flushed', 0)
end
