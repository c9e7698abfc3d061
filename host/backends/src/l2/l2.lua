-- The cache in Redis. ARGV[1] is the operation, ARGV[2] the format and the deployment. What goes
-- before this file gives `slots`, the keys to work on, and `history`, which changes if Redis may have lost writes.
--
-- A slot holds a mark, and then '=' and a value, '?' and the leases of those who are loading it, or
-- '!' while it is being edited. A slot with another mark counts as empty: it is another database's,
-- or survived a restart or a failover that may have undone its invalidation.
local operation = ARGV[1]
local mark = history .. ARGV[2]

local function content(held)
  return held and string.sub(held, 1, #mark) == mark and string.sub(held, #mark + 1) or ''
end

-- ARGV: a lease, its lifetime, and the age at which another's lease no longer excludes it. For each
-- slot, returns '=' and its value, '?' if the caller now holds a lease, '' if it should wait for
-- another reader, or '!' if it cannot be filled.
if operation == 'read' then
  local replies = {}
  for i, held in ipairs(redis.call('MGET', unpack(slots))) do
    held = content(held)
    local kind = string.sub(held, 1, 1)
    if kind == '=' or kind == '!' then
      replies[i] = held
    elseif kind == '?' and redis.call('PTTL', slots[i]) > ARGV[4] - ARGV[5] then
      replies[i] = ''
    else
      -- The last few leases stay good, or a slow database would never fill anything.
      local leases = string.sub(string.sub(held, 2), -4 * #ARGV[3]) .. ARGV[3]
      -- A Redis that is out of memory can still serve what it has.
      local leased = redis.pcall('SET', slots[i], mark .. '?' .. leases, 'PX', ARGV[4])
      replies[i] = leased.ok and '?' or '!'
    end
  end
  return replies
end

-- Returns what each slot holds if that will live longer than ARGV[3], else ''.
if operation == 'peek' then
  local replies = {}
  for i, held in ipairs(redis.call('MGET', unpack(slots))) do
    replies[i] = held and redis.call('PTTL', slots[i]) > tonumber(ARGV[3]) and content(held) or ''
  end
  return replies
end

-- ARGV: the lease, then a value and its lifetime for each slot. An empty value gives the slot up.
if operation == 'fill' then
  for i, slot in ipairs(slots) do
    local held, value = content(redis.call('GET', slot)), ARGV[2 * i + 2]
    if string.sub(held, 1, 1) == '?' and string.find(held, ARGV[3], 2, true) then
      if value ~= '' then
        redis.call('SET', slot, mark .. '=' .. value, 'PX', ARGV[2 * i + 3])
      elseif held == '?' .. ARGV[3] then
        redis.call('DEL', slot)
      end
    end
  end
  return
end

-- The rest are writes. Redis allows deleting when it is out of memory, and then lets the script
-- finish.
redis.call('DEL', unpack(slots))

-- ARGV: the lifetime.
if operation == 'hold' then
  for _, slot in ipairs(slots) do
    redis.call('SET', slot, mark .. '!', 'PX', ARGV[3])
  end
  return
end

-- 'drop' and 'overwrite'. ARGV: a channel and a message; to overwrite, also the lifetime and a value
-- for each of the first slots. Sent from here, messages are in the order of the writes.
if operation == 'overwrite' then
  for i = 1, #ARGV - 5 do
    redis.call('SET', slots[i], mark .. '=' .. ARGV[i + 5], 'PX', ARGV[5])
  end
end
redis.pcall('PUBLISH', ARGV[3], ARGV[4])
