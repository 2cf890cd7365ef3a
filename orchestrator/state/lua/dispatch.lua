-- Getting ready nodes to workers: the run's concurrency limit, the ready queues, and Celery's messages.

-- Messages in a Celery list. Everything else waits here, where its order can still change. The async lane has room for
-- many nodes at once, and would stall between messages with so few.
local PROCESS_BACKLOG, ASYNC_BACKLOG = 4, 64
local DELIVERY_MS = 5000 -- A message that has left its list and is not claimed after this long counts as lost.

-- Tasks ---------------------------------------------------------------------------------------------------------

local function drop_task(id)
  redis.call('HDEL', TASKS, id)
  redis.call('ZREM', LEASES, id)
end

-- A task's `holder` is empty until a process claims it. `step` counts the nodes it has taken; `since` is when it took
-- the current one, or for a retry when it may.
local function find_task(id)
  local record = redis.call('HGET', TASKS, id)
  if not record then return nil end
  local holder, step, since, timeout, queue, ref = string.match(record, '^([^|]*)|(%d+)|(%d+)|(%d+)|([^|]+)|(.+)$')
  local node = find_node(ref) -- Missing only if someone deleted the run, which must not hold up the others.
  if not node then return drop_task(id) end
  return { id = id, holder = holder, step = step, since = since, timeout = timeout, queue = queue, node = node }
end

local function write_task(task)
  local node = task.node
  node.task = task.id
  redis.call('HSET', TASKS, task.id,
    task.holder .. '|' .. task.step .. '|' .. task.since .. '|' .. task.timeout .. '|' .. task.queue .. '|' .. node.ref)
end

-- Ready queues --------------------------------------------------------------------------------------------------

local function queue_of(node)
  return node.spec.queues[node.lane == '' and node.spec.lane or node.lane]
end

local function ready_key(queue)
  return PREFIX .. 'ready:' .. queue
end

-- A node's score is its turn, less LEVEL for each level of its run's priority. Runs of one level take turns: a run's next
-- node is one turn after its previous one, and never before the turn being served. So a new run waits for one node of a
-- huge run, not for all of them.
local LEVEL = 1e13
local serving = {} -- queue -> level -> turn

local function level_of(score)
  return -math.floor(score / LEVEL)
end

local function turns_of(queue)
  local turns = serving[queue]
  if not turns then
    turns = {}
    serving[queue] = turns
  end
  return turns
end

local function next_score(run, queue)
  local turns, level = turns_of(queue), tonumber(run.fields.priority) or 0
  local base = -level * LEVEL
  if not turns[level] then
    local first = redis.call('ZRANGE', ready_key(queue), base, base + LEVEL - 1, 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')
    turns[level] = (first[2] or base) - base
  end
  -- A run's first few nodes share one turn, counted in fractions. So a backlog of small runs is finished run by run.
  local last = tonumber(get(run, queue))
  local turn = not last and turns[level] + 1.25 or last % 1 > 0 and last + 0.25 or math.max(turns[level], last) + 1
  put(run, queue, turn)
  return base + math.floor(turn), level
end

local function pop_ready(queue)
  local head = redis.call('ZPOPMIN', ready_key(queue))
  if not head[1] then return nil end
  local node, score = find_node(head[1]), tonumber(head[2])
  local turns, level = turns_of(queue), level_of(score)
  turns[level] = math.max(turns[level] or 0, score % LEVEL)
  if not node then return pop_ready(queue) end
  return node, head[2]
end

function Dispatch.schedule(node)
  local run = node.scope.run
  local limit = run.arm.limit
  local wait = wait_of(node)
  local is_starting = not wait or wait.kept
  if node.spec.limits and is_starting and not Limits.needs_keys(node) and not Limits.acquire(node) then
    Nodes.move(node, 'limited')
  elseif wait and wait.kept then
    Resume.node(node, wait)
  elseif limit and not node.spec.suspends and tonumber(get(run, 'busy') or 0) >= limit then
    if node.spec.limits then Limits.release(node) end -- Others can use its slots meanwhile.
    Nodes.move(node, 'parked')
    redis.call('RPUSH', PREFIX .. 'parked:' .. run.id, node.ref)
  else
    Nodes.move(node, 'queued')
    append(tx.ready, node)
  end
end

function Dispatch.unpark(run)
  while tonumber(get(run, 'busy')) < run.arm.limit do
    local ref = redis.call('LPOP', PREFIX .. 'parked:' .. run.id)
    if not ref then return end
    local node = find_node(ref)
    if node and node.state == 'parked' then Dispatch.schedule(node) end
  end
end

-- Takes a node away from whatever would start it or is running it.
function Dispatch.withdraw(node)
  if node.state == 'queued' then
    redis.call('ZREM', ready_key(queue_of(node)), node.ref)
  elseif node.state == 'delayed' then
    redis.call('ZREM', TIMERS, node.ref .. DELAY)
  elseif node.task ~= '' then
    -- Dropping the task first keeps it from taking another node, which the revoke would then hit.
    drop_task(node.task)
    if node.state == 'running' and not node.spec.light then redis.call('RPUSH', REVOKES, node.task) end
    node.task = ''
  end
end

-- Celery --------------------------------------------------------------------------------------------------------

local BULK_TURNS = 8
local lowest_sent = {} -- queue -> the lowest rank that its Celery list may hold

-- The run's priority, a little less if it has a long line of nodes in the queue.
local function rank_of(run, queue)
  local level = tonumber(run.fields.priority) or 0
  return (get(run, queue) or 0) - (turns_of(queue)[level] or 0) > BULK_TURNS and level - 0.5 or level
end

local function send(node, queue)
  lowest_sent[queue] = math.min(lowest_sent[queue] or math.huge, rank_of(node.scope.run, queue))
  local spec = node.spec
  local id = string.sub(redis.sha1hex(node.ref .. tx.timestamp), 1, 32)
  Nodes.move(node, 'dispatched')
  write_task({ id = id, holder = '', step = 0, since = tx.now, timeout = spec.timeout, queue = queue, node = node })
  redis.call('ZADD', LEASES, tx.now + DELIVERY_MS, id)
  redis.call('LPUSH', queue, cjson.encode({
    body = '[' .. cjson.encode({ queue, spec.type, tonumber(spec.timeout) }) .. ',{},{}]',
    ['content-type'] = 'application/json',
    ['content-encoding'] = 'utf-8',
    headers = {
      task = 'edgewise.node', id = id, shadow = spec.type,
      argsrepr = 'run=' .. node.scope.run.id .. ' node=' .. spec.id, kwargsrepr = '{}',
    },
    properties = { delivery_tag = id, delivery_info = { exchange = '', routing_key = queue } },
  }))
end

local function top_up(queue)
  for _ = redis.call('LLEN', queue) + 1, string.sub(queue, -6) == '.async' and ASYNC_BACKLOG or PROCESS_BACKLOG do
    local node = pop_ready(queue)
    if not node then return end
    send(node, queue)
  end
end

local function unclaimed_task(message)
  local task = find_task(cjson.decode(message).headers.id)
  return task and task.node.state == 'dispatched' and task
end

function Dispatch.is_in_celery_list(task)
  return string.find(table.concat(redis.call('LRANGE', task.queue, 0, -1)), task.id, 1, true) ~= nil
end

-- Takes the messages back that no worker has received, so that a more urgent node can go first.
local function recall(queue)
  lowest_sent[queue] = nil
  for _, message in ipairs(redis.call('LRANGE', queue, 0, -1)) do
    local task = unclaimed_task(message)
    if task then
      redis.call('LREM', queue, 1, message)
      Dispatch.withdraw(task.node)
      Nodes.move(task.node, 'queued')
      local rank = rank_of(task.node.scope.run, queue)
      local level = math.ceil(rank)
      local turn = (turns_of(queue)[level] or 0) + (rank < level and 2 or 0) -- After a newcomer's, or else first again.
      redis.call('ZADD', ready_key(queue), turn - level * LEVEL, task.node.ref)
    end
  end
end

-- { how many nodes wait, for how many ms the next in line and the last have }
function Dispatch.backlog(queue)
  local key, nodes, oldest = ready_key(queue), {}, tx.now
  for _, message in ipairs(redis.call('LRANGE', queue, 0, -1)) do
    nodes[#nodes + 1] = (unclaimed_task(message) or {}).node
  end
  local depth = #nodes + redis.call('ZCARD', key)
  for _, position in ipairs({ 0, -1 }) do
    local ref = redis.call('ZRANGE', key, position, position)[1]
    nodes[#nodes + 1] = ref and find_node(ref)
  end
  for _, node in ipairs(nodes) do oldest = math.min(oldest, tonumber(node.queued)) end
  return depth, tx.now - oldest
end

-- Queues the nodes that this call made ready, and sends messages for the first in line.
function Dispatch.flush()
  if not tx.ready[1] and not next(tx.queues) then return end
  local entries, urgent = {}, {}
  for _, node in ipairs(tx.ready) do
    if node.state == 'queued' then
      local queue = queue_of(node)
      local score, level = next_score(node.scope.run, queue)
      if level > (lowest_sent[queue] or level) then urgent[queue] = urgent[queue] or node.scope.run end
      node.queued, entries[queue] = tx.now_text, entries[queue] or {}
      append(entries[queue], score, node.ref)
    end
  end
  for queue, list in pairs(entries) do
    if urgent[queue] and rank_of(urgent[queue], queue) > lowest_sent[queue] then recall(queue) end
    call_with('ZADD', ready_key(queue), list)
    tx.queues[queue] = true
  end
  for queue in pairs(tx.queues) do
    top_up(queue)
  end
end

-- Slices --------------------------------------------------------------------------------------------------------

-- Which kinds of node were quick the last time, by the profile (lane and node types) of the worker that ran them.
-- So a task is never offered a type that its worker lacks. This is a hint, and forgetting it is harmless.
local QUICK_LIMIT = 100000
local quick, quick_count = {}, 0

function Dispatch.note_speed(node, profile, was_quick)
  local key = profile .. node.spec.kind
  if quick[key] == nil then
    if quick_count >= QUICK_LIMIT then quick, quick_count = {}, 0 end
    quick_count = quick_count + 1
  end
  quick[key] = was_quick
end

local function may_ride(node, task, profile)
  if node.state ~= 'queued' or not Scopes.allows_start(node) then return false end
  local spec = node.spec
  local queues = spec.queues
  if spec.light or Limits.needs_keys(node) and quick[profile .. spec.kind] ~= nil then
    return task.queue == queues.process or task.queue == queues.async
  end
  return spec.timeout == task.timeout and queue_of(node) == task.queue and quick[profile .. spec.kind]
end

-- The next node for a task that has time left: one that this call made ready, else the first in its queue.
function Dispatch.next_for(task, profile)
  for _, node in ipairs(tx.ready) do
    if may_ride(node, task, profile) then return node end
  end
  local node, turn = pop_ready(task.queue)
  if not node or may_ride(node, task, profile) then return node end
  redis.call('ZADD', ready_key(task.queue), turn, node.ref)
end
