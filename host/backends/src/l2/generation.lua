-- Goes before l2.lua where scripts cannot read the replication id. KEYS are the slots, the
-- partition's generation and, for a drop, the receipt to leave.
local last_slot = #KEYS - (ARGV[1] == 'drop' and 2 or 1)
local slots, receipt = { unpack(KEYS, 1, last_slot) }, KEYS[last_slot + 2]
local history = redis.call('GET', KEYS[last_slot + 1])

-- Until the next heartbeat begins a generation, nothing is found and nothing can be filled.
if not history and (ARGV[1] == 'read' or ARGV[1] == 'peek') then
  local replies = {}
  for i = 1, #slots do
    replies[i] = '!'
  end
  return replies
end
history = history or 'none'

-- A drop's last argument is the receipt's lifetime. Deleting first lets this run when Redis is out
-- of memory.
if receipt then
  redis.call('DEL', receipt)
  redis.call('SET', receipt, '', 'PX', ARGV[#ARGV])
end

