-- Reading and writing the state of runs. docs/architecture.md lists the keys and fields.
--
-- A call reads through a cache and writes its changes once, at the end. Users' JSON is never decoded here: cjson
-- would round its numbers and turn [] into {}.

local PREFIX = 'edgewise:'
local TASKS, LEASES, TIMERS = PREFIX .. 'tasks', PREFIX .. 'leases', PREFIX .. 'timers'
local RUNS, ENDED, SPILLS, QUEUES = PREFIX .. 'runs', PREFIX .. 'ended', PREFIX .. 'spills', PREFIX .. 'queues'
local AGENDA, REVOKES, FORGOTTEN = PREFIX .. 'agenda', PREFIX .. 'revokes', PREFIX .. 'forgotten'

-- A timer is a node's ref for its wake-up, and has one of these appended for its own timeout or a pause between attempts.
local DEADLINE, DELAY = '!', '~'

-- The modules call each other, so they are declared first.
local Agenda, Dispatch, Limits, Nodes, Resume, Runs, Scopes, Waits = {}, {}, {}, {}, {}, {}, {}, {}

local tx -- What the current call has read, changed and still has to do.

local UNPACK_LIMIT = 4000 -- Even, so that pairs stay together. Lua's stack holds 8,000.

local function call_with(command, key, list, length)
  length = length or #list
  for first = 1, length, UNPACK_LIMIT do
    redis.call(command, key, unpack(list, first, length - first < UNPACK_LIMIT and length or first + UNPACK_LIMIT - 1))
  end
end

local function append(list, first, second)
  local length = #list
  list[length + 1] = first
  list[length + 2] = second
end

-- Plans ---------------------------------------------------------------------------------------------------------

-- Plans never change, so their decoded records stay in the library's memory between calls.
local PLAN_CACHE_BYTES = 40 * 2 ^ 20
local plans, cached_bytes = {}, 0

local function plan_record(digest, name)
  local plan = plans[digest]
  local record = plan and plan[name]
  if record then return record end
  local text = redis.call('HGET', PREFIX .. 'plan:' .. digest, name)
  if cached_bytes >= PLAN_CACHE_BYTES then plans, plan, cached_bytes = {}, nil, 0 end
  plan, record = plan or {}, cjson.decode(text)
  plans[digest], plan[name], cached_bytes = plan, record, cached_bytes + #text
  return record
end

-- Scopes: a run, or one entry into an arm of a container ---------------------------------------------------------

local function get(scope, field)
  local value = scope.fields[field]
  if value == nil then
    value = not scope.is_new and redis.call('HGET', scope.key, field)
    scope.fields[field] = value
  end
  return value
end

-- Setting a field to false deletes it.
local function put(scope, field, value)
  scope.fields[field] = value
  scope.changed[field] = true
end

-- A value from a user. The run notes whether it has any that are too large to pass through Lua.
local LARGE_BYTES = 8192

local function put_value(scope, field, value)
  put(scope, field, value)
  if #value > LARGE_BYTES then put(scope.run, 'large', 1) end
end

local function add(scope, field, amount)
  local total = (get(scope, field) or 0) + amount
  put(scope, field, total)
  return total
end

local function prefetch(scope, fields)
  local known, values = scope.fields, redis.call('HMGET', scope.key, unpack(fields))
  for position = 1, #fields do
    local field = fields[position]
    if known[field] == nil then known[field] = values[position] end
  end
end

-- Lua resizes a table at every power of two, which costs more than the commands do. The nils only reserve room.
local function roomy_table()
  return { a = nil, b = nil, c = nil, d = nil, e = nil, f = nil, g = nil, h = nil, i = nil }
end

local function new_scope(id)
  local scope = {
    id = id, key = PREFIX .. 'scope:' .. id, fields = roomy_table(), changed = roomy_table(), nodes = { a = nil, b = nil, c = nil },
    run = nil, arm = nil, events = nil,
  }
  tx.scopes[id] = scope
  return scope
end

local RUN_HEADER = { 'open', 'last', 'stopped', 'plan', 'status', 'seq', 'active', 'priority', 'large' }
local ARM_HEADER = { 'open', 'last', 'stopped', 'arm', 'iteration' }
local find_node

-- A scope's id is its run's id, or "<container's ref>:<slot>". Returns nil for a scope that is gone.
local function find_scope(id)
  local scope = tx.scopes[id]
  if scope then return not scope.gone and scope or nil end
  scope = new_scope(id)
  local owner, slot = string.match(id, '^(.+):(%d+)$')
  prefetch(scope, owner and ARM_HEADER or RUN_HEADER)
  local fields = scope.fields
  if not fields.open then
    tx.scopes[id] = nil
    return nil
  end
  if owner then
    scope.owner, scope.slot = find_node(owner), tonumber(slot)
    scope.run, scope.arm = scope.owner.scope.run, scope.owner.spec.arms[tonumber(fields.arm)]
  else
    scope.run, scope.arm = scope, plan_record(fields.plan, 'root')
  end
  return scope
end

-- Nodes ---------------------------------------------------------------------------------------------------------

local RECORD = '^(%a+)|(%d+)|(%d+)|(%d+)|(%d*)|([^|]*)|([^|]*)|([^|]*)|(%a*)|(%d*)$'

local function encode_node(node)
  return node.state .. '|' .. node.attempts .. '|' .. node.failures .. '|' .. node.losses .. '|' .. node.output
    .. '|' .. node.started .. '|' .. node.finished .. '|' .. node.task .. '|' .. node.lane .. '|' .. node.queued
end

-- Counters stay strings until something adds to them, because converting numbers is a good part of a call's cost.
local function node_at(scope, index)
  local node = scope.nodes[index]
  if node then return node end
  local spec = plan_record(scope.run.fields.plan, index)
  local record = get(scope, spec.record)
  local state, attempts, failures, losses, output, started, finished, task, lane, queued = 'pending', '0', '0', '0', '', '', '', '', '', ''
  if record then state, attempts, failures, losses, output, started, finished, task, lane, queued = string.match(record, RECORD) end
  node = {
    scope = scope, index = index, spec = spec, ref = scope.id .. spec.suffix, changed = false,
    state = state, attempts = attempts, failures = failures, losses = losses,
    output = output, -- The handle whose value is the node's output, if there is one.
    started = started, finished = finished,
    task = task, -- The Celery task that holds the node or is on its way to.
    lane = lane, -- Overrides the plan's lane.
    queued = queued, -- When it last joined a ready queue.
  }
  scope.nodes[index] = node
  return node
end

-- A node's ref is "<scope id>/<index in the plan>".
function find_node(ref)
  local scope_id, index = string.match(ref, '^(.+)/(%d+)$')
  local scope = find_scope(scope_id)
  return scope and node_at(scope, tonumber(index))
end

local function value_field(node, handle)
  return node.spec.values .. handle
end

-- What a suspended node waits for, or nil. The caller may change it.
local function wait_of(node)
  if node.wait == nil and node.spec.suspends then
    local stored = get(node.scope, 'w' .. node.index)
    node.wait = stored and cjson.decode(stored)
  end
  if node.wait then node.changed = true end
  return node.wait or nil
end

local function write_scope(scope)
  for _, node in pairs(scope.nodes) do
    if node.changed then
      put(scope, node.spec.record, encode_node(node))
      if node.wait then put(scope, 'w' .. node.index, cjson.encode(node.wait)) end
    end
  end
  local written, deleted, length = { nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil }, nil, 0
  for field in pairs(scope.changed) do
    local value = scope.fields[field]
    if value then
      written[length + 1], written[length + 2], length = field, value, length + 2
    else
      deleted = deleted or {}
      append(deleted, field)
    end
  end
  call_with('HSET', scope.key, written, length)
  if deleted then call_with('HDEL', scope.key, deleted) end
end
