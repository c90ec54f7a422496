"""The Lua that Redis runs for a node. Each call is atomic, and all times in it are by the server's clock.

A launch's keys begin with its prefix:

================  ======================================================================================
``meta``          counters, and whether the launch is finished
``seen:N``        buckets of 64-bit fingerprints
``q:NAME``        a queue's entries, which sort by the position that each begins with
``queues``        each queue's state; ``holders``, ``held:NODE``, ``waiting`` and ``retired`` say where it is
``inbox:NODE``    offers for the queues that the node holds; ``later`` has those that are not due yet
``nodes``         each node's standing, lease deadline and last batch
``facts``         values; ``news`` orders their names by the time of the last change
``used``          what quotas count
================  ======================================================================================

An offer is an array of the queue's name, the key's fingerprint, whether it is forced, and the entry.
"""

# Redis packs a set of up to 512 integers into 8 bytes each. Linear hashing keeps the buckets that small: one is split
# whenever the mean passes 160, and none grows much past twice the mean before its turn comes.
_SEEN_SET = """
local prefix = ARGV[1]
local META = prefix .. 'meta'
local buckets = tonumber(redis.call('HGET', META, 'buckets') or 1)
local span = 1
while span < buckets do span = span * 2 end

local function bucket_of(fingerprint)
  local number = tonumber(string.sub(fingerprint, -12)) % span
  if number >= buckets then number = number - span / 2 end
  return prefix .. 'seen:' .. number
end

local function is_seen(fingerprint)
  return redis.call('SISMEMBER', bucket_of(fingerprint), fingerprint) == 1
end
"""

#: Takes the prefix and fingerprints, and gives a 1 or a 0 for each.
ARE_SEEN = f"""{_SEEN_SET}
local marks = {{}}
for index = 2, #ARGV do marks[index - 1] = is_seen(ARGV[index]) and '1' or '0' end
return table.concat(marks)
"""

_QUEUES = """
local QUEUES, HOLDERS, WAITING = prefix .. 'queues', prefix .. 'holders', prefix .. 'waiting'
local RETIRED, LATER, NODES = prefix .. 'retired', prefix .. 'later', prefix .. 'nodes'
local PRECEDENCE, WAKE, PAUSE, RETIREMENT = 1, 2, 3, 6
local AT_ONCE = 5000
local call = cjson.decode(ARGV[2])
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local growth, newly_seen = 0, 0

local function mark_seen(fingerprint)
  newly_seen = newly_seen + redis.call('SADD', bucket_of(fingerprint), fingerprint)
end

local function split_bucket()
  if buckets == span then span = span * 2 end
  local old = prefix .. 'seen:' .. (buckets - span / 2)
  buckets = buckets + 1
  local fingerprints = redis.call('SMEMBERS', old)
  redis.call('DEL', old)
  for _, fingerprint in ipairs(fingerprints) do redis.call('SADD', bucket_of(fingerprint), fingerprint) end
end

local function save_totals()
  local seen = redis.call('HINCRBY', META, 'seen', newly_seen)
  while seen > 160 * buckets do split_bucket() end
  redis.call('HSET', META, 'buckets', buckets)
  redis.call('HINCRBY', META, 'queued', growth)
end

local function state_of(name)
  local text = redis.call('HGET', QUEUES, name)
  return text and cjson.decode(text) or {call.precedence, 0, 0, 0, 0, ''}
end

local function size_of(name)
  return redis.call('ZCARD', prefix .. 'q:' .. name)
end

local function remove(name, position)
  growth = growth - redis.call('ZREMRANGEBYLEX', prefix .. 'q:' .. name, '[' .. position, '(' .. position .. '~')
end

local function insert(offer)
  mark_seen(offer[2])
  remove(offer[1], string.sub(offer[4], 1, call.position_width))
  growth = growth + redis.call('ZADD', prefix .. 'q:' .. offer[1], 0, offer[4])
end

-- Save the state of a queue that nobody holds, and put it in line if it has work.
local function shelve(name, state)
  redis.call('HSET', QUEUES, name, cjson.encode(state))
  redis.call(state[RETIREMENT] == '' and 'SREM' or 'SADD', RETIRED, name)
  if state[RETIREMENT] == '' and size_of(name) > 0 then
    redis.call('ZADD', WAITING, 'NX', state[PRECEDENCE] * 2 ^ 32 + math.max(now, state[WAKE]), name)
  end
end

local function revive(name)
  if redis.call('HEXISTS', HOLDERS, name) == 0 then
    local state = state_of(name)
    state[RETIREMENT] = ''
    shelve(name, state)
  end
end

local function release(node_id, name, state)
  redis.call('HDEL', HOLDERS, name)
  redis.call('SREM', prefix .. 'held:' .. node_id, name)
  shelve(name, state)
end

-- Admit offers to the queues that nobody holds, and pass the rest on to the holders.
local function admit(offers, precedences)
  local states = {}
  for _, offer in ipairs(offers) do
    local name = offer[1]
    if offer[3] or not is_seen(offer[2]) then
      local holder = redis.call('HGET', HOLDERS, name)
      if holder then
        redis.call('RPUSH', prefix .. 'inbox:' .. holder, cjson.encode(offer))
      else
        insert(offer)
        states[name] = states[name] or state_of(name)
        -- Another host is waiting for each prerequisite. The queue's holder retires it again after fetching that.
        if string.sub(offer[4], 1, #call.prerequisite) == call.prerequisite then states[name][RETIREMENT] = '' end
      end
    end
  end
  for name, state in pairs(states) do
    state[PRECEDENCE] = precedences[name] or state[PRECEDENCE]
    shelve(name, state)
  end
end

local function admit_encoded(texts)
  for index, text in ipairs(texts) do texts[index] = cjson.decode(text) end
  admit(texts, {})
end
"""

_NODES = """
local function load_node(id)
  local text = redis.call('HGET', NODES, id)
  return text and cjson.decode(text)
end

local function save_node(id, node)
  redis.call('HSET', NODES, id, cjson.encode(node))
end

local function all_nodes()
  local nodes, flat = {}, redis.call('HGETALL', NODES)
  for index = 1, #flat, 2 do nodes[flat[index]] = cjson.decode(flat[index + 1]) end
  return nodes
end

local function pass_on_inbox(id)
  local texts = redis.call('LRANGE', prefix .. 'inbox:' .. id, 0, -1)
  redis.call('DEL', prefix .. 'inbox:' .. id)
  admit_encoded(texts)
end

-- Take away all that a node holds. It may have made a request a moment ago.
local function fence(id, node)
  for _, name in ipairs(redis.call('SMEMBERS', prefix .. 'held:' .. id)) do
    local state = state_of(name)
    state[WAKE] = math.max(state[WAKE], now + math.max(state[PAUSE], call.least_pause))
    release(id, name, state)
  end
  pass_on_inbox(id)
  node.alive = false
  save_node(id, node)
end

-- While no node could be heard, the server was probably away, and so most of that time does not count against them.
local function fence_the_dead()
  local silence = now - tonumber(redis.call('HGET', META, 'heard') or now)
  redis.call('HSET', META, 'heard', now)
  for id, node in pairs(all_nodes()) do
    if node.alive and id ~= call.node then
      if silence > node.lease / 2 then
        node.deadline = node.deadline + silence - node.lease / 2
        save_node(id, node)
      end
      if node.deadline < now then fence(id, node) end
    end
  end
end

local function has_work_elsewhere()
  for id, node in pairs(all_nodes()) do
    if node.alive and id ~= call.node and node.busy then return true end
    if node.alive and redis.call('EXISTS', prefix .. 'inbox:' .. id) == 1 then return true end
  end
  return redis.call('EXISTS', LATER) == 1
end
"""

_STEPS = """
local steps = {}

local function apply_as_holder(batch, shift)
  for _, offer in ipairs(batch.added) do insert(offer) end
  for _, place in ipairs(batch.removed) do remove(place[1], place[2]) end
  redis.call('LTRIM', prefix .. 'inbox:' .. call.node, batch.received, -1)
  for name, state in pairs(batch.queues) do
    state[WAKE] = state[WAKE] + shift
    redis.call('HSET', QUEUES, name, cjson.encode(state))
  end
  for _, name in ipairs(batch.released) do release(call.node, name, state_of(name)) end
end

local function apply(batch, is_holder)
  local shift = now - call.now + 0.001  -- Too late rather than too early, by the trip here and by rounding
  for _, fingerprint in ipairs(batch.seen) do mark_seen(fingerprint) end
  if is_holder then apply_as_holder(batch, shift) else admit(batch.added, {}) end
  for _, name in ipairs(batch.revived) do revive(name) end
  admit(batch.offered, batch.precedences)
  for _, later in ipairs(batch.postponed) do redis.call('ZADD', LATER, later[1] + shift, cjson.encode(later[2])) end
  for name, value in pairs(batch.facts) do
    redis.call('HSET', prefix .. 'facts', name, value)
    redis.call('ZADD', prefix .. 'news', redis.call('HINCRBY', META, 'version', 1), name)
  end
  for name, amount in pairs(batch.used) do redis.call('HINCRBY', prefix .. 'used', name, amount) end
  if batch.clock > tonumber(redis.call('HGET', META, 'clock') or 0) then
    redis.call('HSET', META, 'clock', batch.clock)
  end
end

-- Apply a batch if it is the node's next, and renew the lease.
function steps.ship(node, reply)
  if call.number == node.applied + 1 then
    local batch = cjson.decode(ARGV[3])
    apply(batch, node.alive)
    node.applied, node.load, node.leasing, node.busy = call.number, batch.load, batch.leasing, batch.busy
    node.left = batch.leaving
    if node.left then pass_on_inbox(call.node) end
  end
  node.deadline = now + node.lease
  save_node(call.node, node)
  fence_the_dead()
  local due = redis.call('ZRANGEBYSCORE', LATER, '-inf', now, 'LIMIT', 0, AT_ONCE)
  if #due > 0 then redis.call('ZREMRANGEBYRANK', LATER, 0, #due - 1) end
  admit_encoded(due)
  reply.peers = {}
  for _, peer in pairs(all_nodes()) do
    if peer.alive and not peer.left then table.insert(reply.peers, {peer.owner, peer.load, peer.leasing, peer.busy}) end
  end
end

-- Begin a run, once the batches of the last are shipped. No two nodes that may come back to life share a slot.
function steps.enter(node, reply)
  fence(call.node, node)
  local slots = {}
  for id, peer in pairs(all_nodes()) do
    if id ~= call.node and peer.deadline > now - 86400 then slots[peer.owner % call.slots] = true end
  end
  for _ = 1, call.slots do
    node.owner = redis.call('HINCRBY', META, 'owners', 1)
    if not slots[node.owner % call.slots] then break end
  end
  node.alive, node.load, node.leasing, node.busy, node.left = true, 0, true, true, false
  node.lease, node.deadline = call.lease, now + call.lease
end

-- Facts come before work, so that no work is known before the facts behind it.
function steps.pull(node, reply)
  if call.knows_loss and not node.alive then node.alive, node.deadline = true, now + node.lease end
  local news = redis.call('ZRANGEBYSCORE', prefix .. 'news', '(' .. call.version, '+inf', 'WITHSCORES', 'LIMIT', 0, 500)
  reply.facts, reply.leased, reply.inbox = {}, {}, {}
  reply.version = tonumber(news[#news] or call.version)
  for index = 1, #news, 2 do reply.facts[news[index]] = redis.call('HGET', prefix .. 'facts', news[index]) end
  reply.behind = reply.version < tonumber(redis.call('HGET', META, 'version') or 0)
  if reply.behind or not node.alive then return end
  local held = prefix .. 'held:' .. call.node
  local names, popped = {}, call.wanted > 0 and redis.call('ZPOPMIN', WAITING, call.wanted) or {}
  for index = 1, #popped, 2 do
    table.insert(names, popped[index])
    redis.call('HSET', HOLDERS, popped[index], call.node)
    redis.call('SADD', held, popped[index])
    node.load, node.busy = node.load + 1, true
  end
  for _, name in ipairs(call.all_held and redis.call('SMEMBERS', held) or names) do
    local state = state_of(name)
    state[WAKE] = state[WAKE] - now
    table.insert(reply.leased, {name, size_of(name), unpack(state)})
  end
  reply.inbox = redis.call('LRANGE', prefix .. 'inbox:' .. call.node, 0, 4 * AT_ONCE)
  reply.elsewhere = has_work_elsewhere()
end

function steps.finish(node, reply)
  if redis.call('EXISTS', WAITING) == 0 and not has_work_elsewhere() then redis.call('HSET', META, 'finished', 1) end
end

function steps.revive(node, reply)
  for _, name in ipairs(redis.call('SMEMBERS', RETIRED)) do
    if state_of(name)[RETIREMENT] ~= call.spared then revive(name) end
  end
  if redis.call('EXISTS', WAITING) == 1 then redis.call('HDEL', META, 'finished') end
end

if redis.call('EXISTS', META) == 0 then return cjson.encode({fault = 'gone'}) end
local node = load_node(call.node) or {owner = 0, applied = 0, serial = 0, lease = call.lease, deadline = now}
if call.owner > 0 and node.owner > call.owner then return cjson.encode({fault = 'replaced'}) end
-- The node has given up on a call that was overtaken, and would never hear of the leases in its reply.
if call.owner > 0 and call.serial <= node.serial then return redis.error_reply('overtaken') end
local reply = {rolled_back = node.serial < call.answered}
if reply.rolled_back then
  fence(call.node, node)
  node.owner = math.max(node.owner, call.owner)
elseif call.step == 'revive' or redis.call('HEXISTS', META, 'finished') == 0 then
  steps[call.step](node, reply)
end
node.serial = math.max(node.serial + 1, call.serial)
save_node(call.node, node)
save_totals()
local meta = redis.call('HMGET', META, 'finished', 'queued', 'clock')
reply.finished, reply.queued, reply.clock = meta[1] and true, tonumber(meta[2]), tonumber(meta[3] or 0)
reply.alive, reply.applied, reply.serial, reply.owner = node.alive == true, node.applied, node.serial, node.owner
reply.waiting = redis.call('ZCARD', WAITING)
return cjson.encode(reply)
"""

#: Takes the prefix, a call as JSON and, to ship, a batch as JSON. Gives a reply as JSON.
STEP = _SEEN_SET + _QUEUES + _NODES + _STEPS

#: Takes the job's prefix, a name for a new launch, and whether one is asked for. Gives the launch to join, and the one
#: that it has just replaced. A launch at which nodes are working is never replaced, so all can be started alike.
CHOOSE_LAUNCH = """
local pointer = ARGV[1] .. 'launch'
local current = redis.call('GET', pointer)
if current then
  local prefix = ARGV[1] .. current .. ':'
  local now = tonumber(redis.call('TIME')[1])
  local is_attended = tonumber(redis.call('HGET', prefix .. 'meta', 'begun')) > now - tonumber(ARGV[4])
    and redis.call('HEXISTS', prefix .. 'meta', 'owners') == 0
  for _, text in ipairs(redis.call('HVALS', prefix .. 'nodes')) do
    local node = cjson.decode(text)
    is_attended = is_attended or (node.alive and not node.left and node.deadline > now)
  end
  if ARGV[3] == '0' or (is_attended and redis.call('HEXISTS', prefix .. 'meta', 'finished') == 0) then
    return {current, ''}
  end
  redis.call('DEL', prefix .. 'meta')
end
redis.call('SET', pointer, ARGV[2])
redis.call('HSET', ARGV[1] .. ARGV[2] .. ':meta', 'begun', redis.call('TIME')[1])
return {ARGV[2], current or ''}
"""
