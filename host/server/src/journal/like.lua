-- Serves a batch of requests for one partition's users.
--
-- KEYS[4] is the calling host's last call, and KEYS[5] the set of edited targets; then come the users'
-- hashes, one for each request. ARGV[2..8] are named below; then come six for each request, which
-- `serve` names.
--
-- A hash has a field for each target's name, which holds a letter for each of the user's kinds, or '0'.
--
-- Replies: '=' and each target's state before the request; 'full'; 'behind <version>' for a change
-- that was allowed by older bans and locks; or
-- 'load <whole|pairs> <lease>' if the database has to answer first. A state that changed so recently
-- that cached counts may lack it has '~' after it.
--
-- Redis does not roll a script back. So this checks first, journals next and changes state last.
if not intact then
  return redis.error_reply('EPOCH the journal needs a new epoch')
end
local call, host, now, lifetime = ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local room, writes = tonumber(ARGV[6]) - (tail - flushed), ARGV[8] == '1'
local is_behind = tonumber(ARGV[7]) < tonumber(restrictions)
local RECENT_SECONDS, UNLOADED_MS = 3, 5000
local MAX_FIELDS = 4096

-- A client may send a call twice, and a copy that comes late must not undo a newer call.
if writes then
  if tonumber(redis.call('GET', KEYS[4]) or 0) >= tonumber(call) then
    return redis.error_reply('ERR this call was repeated or overtaken')
  end
  redis.call('SET', KEYS[4], call, 'PX', 600000)
end

-- A lease names one life of a user's hash, and starts with the position of the user's last change
-- before it. From then on the hash sees every change, so once the database has reached that
-- position, it is right about every target that the hash lacks.
local function renew(key, user, old_lease)
  if old_lease then
    redis.call('DEL', key)
  end
  local lease = epoch .. '-' .. (redis.call('ZSCORE', pending, 'u' .. user) or '0') .. ' ' .. host .. call
  redis.call('HSET', key, 'lease', lease, 'born', edits)
  -- Brief until it is loaded, so that a call that arrives after its user's erasure leaves nothing.
  redis.call('PEXPIRE', key, math.min(lifetime, UNLOADED_MS))
  return lease
end

local this_epoch = epoch .. '-'
local replies, records, changes, decided, grown = {}, {}, {}, {}, {}

local NOTHING = {}

-- A field '~<target>' holds the seq and the time of the user's last change of that target.
local function is_recent(stamp)
  local seq, time = string.match(stamp or '', '(%d+) (%d+)')
  return seq and (tonumber(seq) > flushed or now - time <= RECENT_SECONDS)
end

-- Stores what the database has said, unless the hash knows better. Returns it as a table.
local function store(key, answers, is_first)
  local loaded = {}
  if is_first then
    redis.call('PEXPIRE', key, lifetime)
  else
    grown[key] = true
  end
  -- Pairs of a field and its value, with 'whole' last.
  for field, value in string.gmatch(answers, '(%S+)=(%w+)') do
    if is_first or field ~= 'whole' then
      redis.call('HSETNX', key, field, value)
    end
    loaded[field] = value
  end
  return loaded
end

-- Returns what the hash, now brought up to date, says of each target, and whether a change of the first
-- would add to an old hash. Or else it returns nil and the reply.
local function look_up(key, user, targets, lease, answers)
  local held = redis.call('HMGET', key, 'lease', 'whole', 'born', unpack(targets))
  local is_usable = held[1] and string.sub(held[1], 1, #this_epoch) == this_epoch
  for i, target in ipairs(targets) do
    is_usable = is_usable and not (held[i + 3] and is_outdated(KEYS[5], held[3], target))
  end
  -- Not while this call has changes of the user's that the pending set does not show yet.
  if not is_usable and not decided[user] then
    return nil, 'load whole ' .. renew(key, user, held[1])
  end

  -- Of a user's requests that loaded together, only the first has anything to add to a whole hash.
  local loaded = lease == held[1] and held[2] ~= '1' and store(key, answers, not held[2]) or NOTHING
  local whole = held[2] or loaded.whole
  local changed = decided[user] or NOTHING

  local states, stamped, stamps = {}, {}, {}
  for i, target in ipairs(targets) do
    states[i] = changed[target] or held[i + 3] or loaded[target] or (whole == '1' and '0')
    if not states[i] then
      return nil, (whole and 'load pairs ' or 'load whole ') .. held[1]
    elseif changed[target] then
      states[i] = states[i] .. '~'
    elseif held[i + 3] then
      -- Only a target that has a field can have a stamp.
      stamped[#stamped + 1], stamps[#stamps + 1] = i, '~' .. target
    end
  end
  for j, stamp in ipairs(stamps[1] and redis.call('HMGET', key, unpack(stamps)) or NOTHING) do
    if is_recent(stamp) then
      states[stamped[j]] = states[stamped[j]] .. '~'
    end
  end
  return states, held[2] and not held[4]
end

-- An action is '0' for off, '1' for on or '2' for on alone, and then the kind's letter.
local function after(state, action)
  local verb, kind = string.sub(action, 1, 1), string.sub(action, 2)
  if verb == '0' then
    return state == kind and '0' or (string.gsub(state, kind, ''))
  elseif verb == '2' or state == '0' then
    return kind
  end
  return string.find(state, kind, 1, true) and state or state .. kind
end

-- `action` is '?' to ask about a list of targets. `record` is the line for the journal. `answers`
-- were loaded under `lease`, or both are blank.
local function serve(key, user, action, list, record, lease, answers)
  local targets = { list }
  if action == '?' then
    targets = {}
    for target in string.gmatch(list, '%S+') do
      targets[#targets + 1] = target
    end
  elseif is_behind then
    return 'behind ' .. restrictions
  end
  local states, remark = look_up(key, user, targets, lease, answers)
  if not states then
    return remark
  elseif action ~= '?' then
    if #records >= room then
      return 'full'
    end
    -- Even a change that the hash has already, so that the database has the last word.
    local before = string.match(states[1], '%w+')
    local state = after(before, action)
    records[#records + 1] = record
    decided[user] = decided[user] or {}
    if state ~= before then
      decided[user][list] = state
      grown[key] = grown[key] or remark
      changes[#changes + 1] = { key, list, state }
    end
  end
  return '=' .. table.concat(states, ' ')
end

for i = 1, #KEYS - 5 do
  replies[i] = serve(KEYS[i + 5], unpack(ARGV, 3 + 6 * i, 8 + 6 * i))
end

if #records > 0 then
  local seq = string.format('%d', tail + #records)
  redis.call('XADD', journal, this_epoch .. seq, 'reactions', table.concat(records, '\n'))
  redis.call('HSET', meta, 'tail', seq)
  local users = {}
  for user in pairs(decided) do
    users[#users + 1] = seq
    users[#users + 1] = 'u' .. user
  end
  redis.call('ZADD', pending, unpack(users))
  for _, change in ipairs(changes) do
    redis.call('HSET', change[1], change[2], change[3], 'seq', seq, '~' .. change[2], seq .. ' ' .. now)
  end
end

for key, has_grown in pairs(grown) do
  if has_grown and redis.call('HLEN', key) > MAX_FIELDS then
    redis.call('DEL', key)
  end
end
return replies
