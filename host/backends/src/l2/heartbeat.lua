-- Keeps one partition's generation alive, or begins another if Redis has lost a write.
--
-- KEYS: the generation, the receipt to leave, and the receipts that Redis has acknowledged since the
-- last heartbeat. ARGV: an unused generation, its lifetime, and the receipt's lifetime.
local generation, receipt = KEYS[1], KEYS[2]

-- Deleting first lets this run when Redis is out of memory.
local has_all = redis.call('DEL', unpack(KEYS, 2)) == #KEYS - 2
local current = has_all and redis.call('GET', generation)
redis.call('SET', generation, current or ARGV[1], 'PX', ARGV[2])
redis.call('SET', receipt, '', 'PX', ARGV[3])
