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

-- Returns the value of each slot that will live longer than ARGV[3], else ''.
if operation == 'peek' then
  local replies = {}
  for i, held in ipairs(redis.call('MGET', unpack(KEYS))) do
    local lasting = held and redis.call('PTTL', KEYS[i]) > tonumber(ARGV[3])
    replies[i] = lasting and string.sub(held, 1, #mark) == mark and string.sub(held, #mark + 1) or ''
  end
  return replies
end

-- ARGV: the lease, then a value and its lifetime for each slot.
if operation == 'fill' then
  for i, slot in ipairs(KEYS) do
    if redis.call('GET', slot) == mark .. '?' .. ARGV[3] then
      redis.call('SET', slot, mark .. '=' .. ARGV[2 * i + 2], 'PX', ARGV[2 * i + 3])
    end
  end
  return
end

-- 'drop' and 'overwrite'. Redis allows deleting when it is out of memory, and then lets the script
-- finish.
redis.call('DEL', unpack(KEYS))
-- ARGV: the lifetime, then a value for each slot.
if operation == 'overwrite' then
  for i, slot in ipairs(KEYS) do
    redis.call('SET', slot, mark .. '=' .. ARGV[i + 3], 'PX', ARGV[3])
  end
end
