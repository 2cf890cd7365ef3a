-- Going on with a run that failed or was canceled.
--
-- An arm that fails or is cut off leaves its scope behind, and its container keeps its wait, memo and inbox. These
-- remains are listed for the run, and freed as soon as a container around them ends well.

local function remains_key(run)
  return PREFIX .. 'remains:' .. run.id
end

-- `id` is a scope's id or a node's ref.
function Resume.keep(run, id)
  redis.call('ZADD', remains_key(run), 0, id)
  put(run, 'hasRemains', 1)
end

local function keys_of_remain(id)
  if string.find(id, ':%d+$') then return { PREFIX .. 'scope:' .. id } end
  return { PREFIX .. 'inbox:' .. id, PREFIX .. 'kept:' .. id }
end

local function free_range(run, from, to)
  local ids = redis.call('ZRANGE', remains_key(run), from, to, 'BYLEX')
  for _, id in ipairs(ids) do
    if tx.scopes[id] then tx.scopes[id].gone = true end
    redis.call('UNLINK', unpack(keys_of_remain(id)))
  end
  call_with('ZREM', remains_key(run), ids)
end

function Resume.free_inside(node)
  if get(node.scope.run, 'hasRemains') then free_range(node.scope.run, '[' .. node.ref .. ':', '(' .. node.ref .. ';') end
end

function Resume.free_arm(node, slot)
  local id = node.ref .. ':' .. slot
  free_range(node.scope.run, '[' .. id, '(' .. id .. '0') -- '0' follows '/', and comes before any longer slot.
end

-- The keys that hold an ended run's state, apart from its events.
function Resume.keys_of(id)
  local keys = { PREFIX .. 'scope:' .. id, PREFIX .. 'mail:' .. id, PREFIX .. 'remains:' .. id }
  for _, remain in ipairs(redis.call('ZRANGE', keys[3], 0, -1)) do append(keys, unpack(keys_of_remain(remain))) end
  return keys
end

local function stands(node)
  return node.state == 'succeeded' or node.state == 'skipped' or node.output ~= ''
end

local function reset(node)
  local scope, wait = node.scope, wait_of(node)
  if not wait then node.failures = node.attempts end -- Attempts go on counting, and the retries start afresh.
  put(scope, 'b' .. node.index, tonumber(node.failures) > 0 and node.failures)
  for _, prefix in ipairs({ 'e', 'x', 't' }) do put(scope, prefix .. node.index, false) end
  node.losses, node.finished, node.lane = 0, '', ''
  Nodes.move(node, 'pending')
  for number, arm in ipairs(node.spec.arms or {}) do
    if not (wait and wait.entered[tostring(number)]) then Scopes.clear_arm(scope, arm) end
  end
  add(scope, 'open', 1)
end

-- Every edge is settled anew, because a stop may have cut that short. A node that stands ignores its edges.
function Agenda.steps.replay(scope, index)
  while index <= scope.arm.last do
    if not Agenda.has_budget() then return index end
    local node = node_at(scope, index)
    if get(scope, 'r' .. index) then
      put(scope, 'r' .. index, false)
      Agenda.add('settle', scope, 1, index)
    end
    index = node.spec.last + 1
  end
end

function Agenda.steps.reset(scope, index)
  while index <= scope.arm.last do
    if not Agenda.has_budget() then return index end
    local node = node_at(scope, index)
    if stands(node) then put(scope, 'r' .. index, 1) else reset(node) end
    index = node.spec.last + 1
  end
  if scope.fields.stopped then -- It was stopped again meanwhile, and that stop has passed nodes that were reset later.
    return Agenda.add('stop', scope, scope.arm.first, tonumber(scope.fields.stopped) == FORCED)
  end
  if get(scope, 'halted') then return Scopes.stop(scope, 'halted') end
  if scope.owner then return Scopes.enter(scope, true) end
  if get(scope, 'due') then Runs.delay(scope, get(scope, 'due')) else Runs.admit(scope) end
end

function Resume.reopen(scope)
  if scope.owner then
    redis.call('ZREM', remains_key(scope.run), scope.id)
    redis.call('ZADD', arms_key(scope.run), 0, scope.id)
  end
  if get(scope, 'outcome') == 'halted' then return Agenda.add('enter', scope, 1) end -- It just ends that way again.
  for _, field in ipairs({ 'stopped', 'outcome', 'error', 'retryable' }) do put(scope, field, false) end
  Agenda.add('reset', scope, scope.arm.first)
end

-- Has a node wait again for what it waited for when it failed or was cut off.
function Resume.node(node, wait)
  local scope, inbox, checkpoint = node.scope, inbox_key(node), get(node.scope, 'k' .. node.index)
  redis.call('ZREM', remains_key(scope.run), node.ref)
  Runs.ensure_started(scope.run)
  Nodes.move(node, 'waiting')
  wait.kept, wait.fate, wait.verdict, wait.pinned, wait.shown = nil, nil, nil, nil, nil
  if node.spec.limits then Limits.start(node) end
  if node.spec.deadline then redis.call('ZADD', TIMERS, tx.now + node.spec.deadline, node.ref .. DEADLINE) end
  if checkpoint then put(scope, 'm' .. node.index, checkpoint) end
  put(scope, 'k' .. node.index, false)
  if wait.latest then Scopes.show(find_scope(node.ref .. ':' .. wait.latest), wait) end

  local signals = redis.call('LRANGE', inbox, 0, -1)
  redis.call('DEL', inbox)
  if not node.spec.arms then return Waits.signal(node, '{"kind":"resumed"}') end
  for _, signal in ipairs(checkpoint and {} or signals) do
    if not wait.unfinished[string.match(signal, '^{"kind":"arm","slot":(%d+)') or ''] then Waits.signal(node, signal) end
  end
  for slot in pairs(wait.unfinished) do
    local arm = find_scope(node.ref .. ':' .. slot)
    if not (checkpoint and get(arm, 'shielded')) then -- That one is opened again when its turn comes.
      wait.children = wait.children + 1
      Resume.reopen(arm)
    end
  end
  wait.unfinished = {}
end

function Resume.run(run)
  redis.call('ZREM', ENDED, run.id)
  redis.call('DEL', PREFIX .. 'done:' .. run.id, PREFIX .. 'parked:' .. run.id)
  put(run, 'status', 'queued')
  put(run, 'finishedAt', false)
  put(run, 'watched', false)
  put(run, 'resumed', 1)
  Resume.reopen(run)
end
