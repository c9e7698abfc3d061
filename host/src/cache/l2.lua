-- The cache in Redis. ARGV[1] is the operation, ARGV[2] the deployment.
--
-- A slot holds a mark, then '=' and a value, or '?' and the lease of whoever is loading it. A slot
-- with another mark counts as empty: it is another database's, or survived a restart or a failover
-- that may have undone its invalidation.
local operation = ARGV[1]
local mark = string.sub(replid, 1, 12) .. ARGV[2]

-- ARGV: lease, its lifetime. For each slot, returns '=' and its value, '?' if the caller now holds
-- the lease, '' if another reader does, or '!' if Redis is full.
if operation == 'read' then
  local replies = {}
  for i, held in ipairs(redis.call('MGET', unpack(KEYS))) do
    if held and string.sub(held, 1, #mark) == mark then
      local content = string.sub(held, #mark + 1)
      replies[i] = string.sub(content, 1, 1) == '=' and content or ''
    else
      -- A Redis that is out of memory can still serve what it has.
      local leased = redis.pcall('SET', KEYS[i], mark .. '?' .. ARGV[3], 'PX', ARGV[4])
      replies[i] = leased.ok and '?' or '!'
    end
  end
  return replies
end

-- KEYS: pairs of a slot and its post's set of edits. ARGV: lease, the lifetime during an edit, then
-- pairs of a value and its lifetime.
if operation == 'fill' then
  for i = 1, #KEYS, 2 do
    if redis.call('GET', KEYS[i]) == mark .. '?' .. ARGV[3] then
      local lifetime = redis.call('EXISTS', KEYS[i + 1]) == 1 and ARGV[4] or ARGV[i + 5]
      redis.call('SET', KEYS[i], mark .. '=' .. ARGV[i + 4], 'PX', lifetime)
    end
  end
  return
end

-- The operations below begin by deleting, which Redis allows when it is out of memory, and after
-- which it lets a script finish.

-- ARGV: the lifetime, then a value for each slot.
if operation == 'overwrite' then
  redis.call('DEL', unpack(KEYS))
  for i, slot in ipairs(KEYS) do
    redis.call('SET', slot, mark .. '=' .. ARGV[i + 3], 'PX', ARGV[3])
  end
  return
end

-- KEYS: a post's set of edits, and its slots. ARGV: the edit, and how long it may take.
redis.call('DEL', KEYS[2], KEYS[3])
if operation == 'begin edit' then
  redis.call('SADD', KEYS[1], ARGV[3])
  redis.call('PEXPIRE', KEYS[1], ARGV[4])
else
  redis.call('SREM', KEYS[1], ARGV[3])
end
