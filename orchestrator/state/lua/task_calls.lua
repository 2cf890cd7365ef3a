-- Entry points for the Celery task that runs nodes. Each starts with the task's id and its holder's random token.

local LEASE_MS = 10000
local HAND_BACK_MS = 250

-- A large value is given as { key, field, stamp }, for the worker to fetch if the node does read it. The stamp tells
-- apart the values that the field has had, so that a worker can keep one that many nodes read.
local function value_or_address(scope, field, stamp)
  if not scope.run.fields.large then return get(scope, field) end
  local known = scope.fields[field]
  if (known and #known or redis.call('HSTRLEN', scope.key, field)) <= LARGE_BYTES then return get(scope, field) end
  return { scope.key, field, stamp or get(scope, 'createdAt') }
end

local function inputs_of(node)
  if node.spec.wide then return { node.scope.key } end -- The worker has the fields, and fetches them itself.
  local active, has_address = {}, false
  if node.spec.degree == 1 and not node.scope.run.fields.large then return '[' .. get(node.scope, node.spec.inputs[1]) .. ']' end
  for _, field in ipairs(node.spec.inputs) do
    local input = value_or_address(node.scope, field, '')
    active[#active + 1], has_address = input or nil, has_address or type(input) == 'table'
  end
  return has_address and active or '[' .. table.concat(active, ',') .. ']'
end

-- `source` is a node's index or a field, `levels` scopes up. Level -1 is the run.
local function read(scope, levels, source)
  if levels < 0 then scope = scope.run end
  for _ = 1, levels do scope = scope.owner.scope end
  if type(source) == 'string' then return value_or_address(scope, source) end
  local node = node_at(scope, source)
  if node.output == '' then return Scopes.output_of(scope, source) end
  return value_or_address(scope, value_field(node, node.output), node.finished)
end

-- Everything a worker needs to run the node: see Assignment in claims.py.
local function assignment(node)
  local spec, scope, wait = node.spec, node.scope, wait_of(node)
  local reply = {
    node.ref, spec.id, spec.job, Limits.needs_keys(node) and '' or node.attempts, inputs_of(node),
    wait and get(scope, 'm' .. node.index) or false, wait and Waits.take_signals(node, wait) or false,
  }
  for position, source in ipairs(spec.reads) do
    reply[7 + position] = read(scope, source[1], source[2])
  end
  return reply
end

local function take(task, node, step)
  task.node, task.step, task.since = node, step, tx.now_text
  Nodes.start(node)
  write_task(task)
  return assignment(node)
end

local function let_go(task)
  drop_task(task.id)
  task.node.task = ''
end

local function held_task(id, holder)
  local task = find_task(id)
  return task and task.holder == holder and task or nil
end

local function requeue(task)
  let_go(task)
  Dispatch.schedule(task.node)
end

-- id, holder, queue -> an assignment, or nothing if the message is stale or a duplicate
transition('claim', PROGRESS, function(args)
  local task, holder = find_task(args[1]), args[2]
  tx.queues[args[3]] = true
  if not task or task.holder ~= '' then return task and task.holder == holder and assignment(task.node) end
  local node, early = task.node, task.since - tx.now
  if not Scopes.allows_start(node) then
    let_go(task)
    return Nodes.move(node, 'pending') -- The stop that is under way will reach it.
  end
  if early > 0 and node.state == 'retrying' then -- Celery counted down on a clock that is ahead.
    let_go(task)
    return Nodes.delay(node, early)
  end
  task.holder = holder
  redis.call('ZADD', LEASES, tx.now + LEASE_MS, task.id)
  return take(task, node, 1)
end)

-- Wraps a way for a node to hand in its work, after which the task may go on with another node.
-- id, holder, step, profile, was quick, has time left, ... -> the next assignment, if any
local function hand_in(name, record)
  transition(name, PROGRESS, function(args)
    local task, profile = held_task(args[1], args[2]), args[4]
    if not task then return end
    if task.step ~= args[3] then -- The call is a repeat, or else Redis has lost its latest writes.
      return task.step - args[3] == 1 and assignment(task.node) or requeue(task)
    end
    local node = task.node
    node.task = ''
    if name ~= 'line_up' then
      Dispatch.note_speed(node, profile, args[5] == '1')
      count_duration(node, tx.now - task.since)
    end
    record(node, args)
    local following = not propagate() and args[6] == '1' and Dispatch.next_for(task, profile)
    if following then return take(task, following, task.step + 1) end
    drop_task(task.id)
  end)
end

-- ..., the output's handle, { halts, arms } or nothing, then handles and their values
hand_in('succeed', function(node, args)
  local verdict = args[8] == '' and {} or cjson.decode(args[8])
  verdict.state, verdict.output = 'succeeded', args[7]
  for handle = 0, node.spec.choices - 1 do -- Saves asking Redis about the handles that were left out.
    node.scope.fields[value_field(node, handle)] = false
  end
  for position = 9, #args, 2 do
    put_value(node.scope, value_field(node, args[position]), args[position + 1])
  end
  Nodes.conclude(node, verdict)
end)

-- ..., the order, then its payloads
hand_in('suspend', function(node, args)
  local payloads = {}
  for position = 8, #args do payloads[position - 7] = args[position] end
  Waits.suspend(node, cjson.decode(args[7]), payloads)
end)

-- ..., the keys of the node's limits (JSON)
hand_in('line_up', function(node, args)
  put(node.scope, 'g' .. node.index, args[7])
  Nodes.move(node, 'pending')
  Dispatch.schedule(node)
end)

-- id, holder, profile, was quick, error, traceback, retryable (0, 1 or 'insists'), least delay, step -> the delay, if Task.retry carries it
transition('fail', PROGRESS, function(args)
  local task = held_task(args[1], args[2])
  if not task then return end
  if task.step ~= args[9] then return requeue(task) end
  local node = task.node
  let_go(task)
  Dispatch.note_speed(node, args[3], args[4] == '1')
  count_duration(node, tx.now - task.since)
  put(node.scope, 't' .. node.index, args[6] ~= '' and args[6])
  local verdict = { state = 'failed', error = args[5], retryable = args[7] == '1', after = tonumber(args[8]) }
  verdict.insists = args[7] == 'insists'
  return Nodes.conclude(node, verdict, task)
end)

-- id, holder, the line's number in this task, level, message (JSON)
transition('log', PROGRESS, function(args)
  local task = held_task(args[1], args[2])
  if not task then return end
  local node, line = task.node, args[2] .. args[3]
  if get(node.scope, 'l' .. node.index) == line then return end
  put(node.scope, 'l' .. node.index, line)
  emit_for(node, 'node.log', ',"attempt":' .. node.attempts .. ',"level":"' .. args[4] .. '","message":' .. args[5])
end)

-- Returns the node at no cost to it. id, holder (empty if unclaimed), the lane it must now use if any, whether to pause
transition('hand_back', PROGRESS, function(args)
  local task = held_task(args[1], args[2])
  if not task then return end
  tx.queues[task.queue] = true
  if args[3] ~= '' then task.node.lane = args[3] end
  if args[4] == '0' then return requeue(task) end
  let_go(task)
  Nodes.delay(task.node, HAND_BACK_MS)
end)

-- The holder died, or was killed at its time limit. id, holder
transition('abandon', PROGRESS, function(args)
  local task = find_task(args[1])
  if task and task.holder == args[2] then
    Nodes.lose(task, tx.now)
  elseif task and task.node.state == 'dispatched' then
    requeue(task)
  end
end)

-- Someone revoked the task through Celery, as Flower's Terminate does. id
transition('revoked', PROGRESS, function(args)
  local task = find_task(args[1])
  if task then Scopes.stop(task.node.scope.run, 'canceled') end
end)

-- ids and holders -> the ids of those that no longer hold a node
query('renew', PROGRESS, function(args)
  local deadline, stale = read_clock() + LEASE_MS, {}
  for position = 1, #args, 2 do
    local id, prefix = args[position], args[position + 1] .. '|'
    if string.sub(redis.call('HGET', TASKS, id) or '', 1, #prefix) == prefix then
      redis.call('ZADD', LEASES, deadline, id)
    else
      append(stale, id)
    end
  end
  return stale
end)
