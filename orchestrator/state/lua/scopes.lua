-- How a scope opens, stops and ends. It ends when `open`, its unfinished nodes plus its pending steps, reaches 0.

local CANCELED = { state = 'canceled' }
local STOPPED, FORCED = 1, 2
local MAX_SHOWN_ITEM_BYTES = 16384 -- A copy is kept for people to look at.

local function arms_key(run)
  return PREFIX .. 'arms:' .. run.id
end

function Scopes.repeats(spec)
  return spec.arms and spec.arms[1] and spec.arms[1].repeats
end

function Scopes.output_of(scope, index)
  local node = node_at(scope, index)
  if node.output ~= '' then return get(scope, value_field(node, node.output)) end
  return node.state == 'succeeded' and 'null'
end

-- Opening -------------------------------------------------------------------------------------------------------

function Agenda.steps.enter(scope, cursor)
  local starts, triggers = scope.arm.starts, scope.arm.trigger_count
  for position = cursor, #starts do
    if scope.fields.stopped then return nil end
    if not Agenda.has_budget() then return position end
    -- Triggers come first, and the first of them fires unless the run names another.
    local index = starts[position]
    Nodes.settle_edge(scope, index, position > triggers or index == (tonumber(get(scope, 'fired')) or starts[1]))
  end
end

function Scopes.open(scope, input)
  scope.is_new, scope.fields.stopped = true, false
  put(scope, 'createdAt', tx.timestamp)
  put_value(scope, 'input', input)
  put(scope, 'open', scope.arm.size)
  put(scope, 'last', 0)
end

function Scopes.enter(scope, is_resumed)
  Agenda.add('enter', scope, 1)
  if is_resumed then Agenda.add('replay', scope, scope.arm.first) end
end

-- A shielded arm runs to its end whatever stops its container, short of a forced cancel.
function Scopes.open_arm(owner, number, slot, shielded, input)
  local id = owner.ref .. ':' .. slot
  local scope = shielded and find_scope(id) -- It ran before its run was resumed.
  if scope then
    Resume.reopen(scope)
    return scope
  end
  scope = new_scope(id)
  scope.owner, scope.slot, scope.run, scope.arm = owner, slot, owner.scope.run, owner.spec.arms[number]
  local iteration = owner.scope.fields.iteration
  if scope.arm.repeats then
    iteration = iteration and iteration .. ',' .. slot or tostring(slot)
    put(scope, 'item' .. owner.index, #input <= MAX_SHOWN_ITEM_BYTES and input or '')
  end
  if iteration then put(scope, 'iteration', iteration) end
  if shielded then put(scope, 'shielded', 1) end
  put(scope, 'arm', number)
  put(scope, 'slot', tostring(slot))
  redis.call('ZADD', arms_key(scope.run), 0, scope.id)
  Scopes.open(scope, input)
  Scopes.enter(scope)
  return scope
end

-- Stopping ------------------------------------------------------------------------------------------------------

function Agenda.steps.stop(scope, index, force)
  while index <= scope.arm.last do
    if not Agenda.has_budget() then return index end
    local node = node_at(scope, index)
    Nodes.interrupt(node, CANCELED, force)
    index = node.spec.last + 1
  end
end

-- The first cause decides the outcome: 'failed', 'halted' or 'canceled'.
function Scopes.stop(scope, outcome, failure, force)
  local level, reached = force and FORCED or STOPPED, tonumber(scope.fields.stopped) or 0
  if level <= reached then return end
  put(scope, 'stopped', level)
  if reached == 0 then
    put(scope, 'outcome', outcome)
    put(scope, 'error', failure and failure.error or false)
    put(scope, 'retryable', failure and failure.retryable and 'true' or false)
  end
  Agenda.add('stop', scope, scope.arm.first, force or false)
end

function Scopes.stop_arms(owner, force)
  local prefix = owner.ref .. ':'
  for _, id in ipairs(redis.call('ZRANGE', arms_key(owner.scope.run), '[' .. prefix, '(' .. owner.ref .. ';', 'BYLEX')) do
    if not string.find(id, '/', #prefix, true) then
      local scope = find_scope(id)
      if force or not get(scope, 'shielded') then Scopes.stop(scope, 'canceled', nil, force) end
    end
  end
end

-- A stop takes several calls to reach every node of a large scope, and nothing may start meanwhile.
function Scopes.allows_start(node)
  if wait_of(node) then return true end
  local scope = node.scope
  while scope do
    if scope.fields.stopped then return false end
    scope = scope.owner and not get(scope, 'shielded') and scope.owner.scope
  end
  return true
end

-- Ending --------------------------------------------------------------------------------------------------------

-- Sets what `to` holds about a node to what `from` holds; without `from`, clears it.
local function copy_node(index, from, to)
  local source = from and node_at(from, index)
  local spec = plan_record(to.run.fields.plan, index)
  to.nodes[index] = nil
  put(to, spec.record, source and encode_node(source) or false)
  for handle = 0, spec.handles - 1 do
    local field = spec.values .. handle
    put(to, field, source and get(from, field) or false)
  end
  if spec.suspends and not spec.arms then put(to, 'c' .. index, source and get(from, 'c' .. index) or false) end
  if Scopes.repeats(spec) then
    for _, name in ipairs({ 'done', 'total', 'item' }) do
      put(to, name .. index, source and get(from, name .. index) or false)
    end
  end
  for _, field in ipairs({ 'x' .. index, 't' .. index }) do
    put(to, field, source and source.state == 'failed' and get(from, field) or false)
  end
end

function Scopes.clear_arm(scope, arm)
  for index = arm.first, arm.last do copy_node(index, nil, scope) end
  for field in pairs(arm.exits) do put(scope, field, false) end
end

-- An arm's nodes move into the parent scope when it ends, where later nodes and the snapshot find them.
function Scopes.show(scope, wait)
  local parent, arm = scope.owner.scope, scope.arm
  for index = arm.first, arm.last do copy_node(index, scope, parent) end
  for field, source in pairs(arm.exits) do put(parent, field, get(scope, source)) end
  if arm.repeats then put(parent, 'item' .. scope.owner.index, get(scope, 'item' .. scope.owner.index) or false) end
  wait.shown = scope.slot
end

-- Of a repeated arm the parent shows the last iteration, or the first one that failed or halted. While that could
-- still hide the latest good one, it is kept, to be shown again if the run is resumed. Returns whether to keep this one.
local function end_iteration(scope, wait, outcome)
  local decides = outcome == 'failed' or outcome == 'halted'
  if not wait.pinned and (decides or scope.slot >= (wait.shown or 0)) then Scopes.show(scope, wait) end
  wait.pinned = wait.pinned or decides
  if outcome == 'succeeded' or outcome == 'halted' then add(scope.owner.scope, 'done' .. scope.owner.index, 1) end
  if outcome ~= 'succeeded' or scope.slot < (wait.latest or 0) then return false end
  if wait.latest then Resume.free_arm(scope.owner, wait.latest) end
  wait.latest = (wait.children > 1 or next(wait.unfinished)) and scope.slot or nil
  return wait.latest
end

local function end_arm(scope, outcome)
  local owner = scope.owner
  local wait, signal = wait_of(owner), '{"kind":"arm","slot":' .. scope.slot .. Scopes.ending(scope) .. '}'
  local is_kept = outcome == 'failed' or outcome == 'canceled'
  if is_kept then wait.unfinished[tostring(scope.slot)] = true end
  if scope.arm.repeats then
    is_kept = end_iteration(scope, wait, outcome) or is_kept
  else
    Scopes.show(scope, wait)
    is_kept = is_kept or get(owner.scope, 'k' .. owner.index)
  end
  redis.call('ZREM', arms_key(scope.run), scope.id)
  if is_kept then
    Resume.keep(scope.run, scope.id)
  else
    scope.gone = true
    redis.call('UNLINK', scope.key)
  end
  Waits.child_ended(owner, signal)
end

local function outcome_of(scope)
  return scope.fields.stopped and get(scope, 'outcome') or 'succeeded'
end

-- How a scope ended, as JSON members for the node that waits for it.
function Scopes.ending(scope)
  local outcome, last = outcome_of(scope), tonumber(scope.fields.last)
  local members = ',"outcome":"' .. outcome .. '","result":'
  if outcome == 'failed' then
    return members .. 'null,"error":' .. get(scope, 'error') .. ',"retryable":' .. (get(scope, 'retryable') or 'false')
  end
  return members .. (outcome ~= 'canceled' and last > 0 and Scopes.output_of(scope, last) or 'null') .. ',"error":null'
end

function Scopes.count_down(scope)
  if add(scope, 'open', -1) > 0 then return end
  if scope.owner then end_arm(scope, outcome_of(scope)) else Runs.finish(scope, outcome_of(scope)) end
end

-- Marks the nodes of an arm that was never entered.
function Agenda.steps.pass_over(scope, cursor, last, state)
  for index = cursor, last do
    if not Agenda.has_budget() then return index end
    local node = node_at(scope, index)
    Nodes.move(node, state)
    emit_for(node, 'node.' .. state, '')
  end
end

-- When a container ends, only the arms that its verdict names keep their leaving edges active.
function Scopes.close_arms(owner, verdict, entered, may_be_resumed)
  local scope, kept = owner.scope, {}
  local passed = (verdict.state == 'succeeded' or verdict.state == 'skipped') and 'skipped' or 'canceled'
  for _, number in ipairs(verdict.arms or {}) do
    kept[number] = true
  end
  for number, arm in ipairs(owner.spec.arms) do
    if not entered[tostring(number)] then
      Agenda.add('pass_over', scope, arm.first, arm.last, passed)
    elseif not kept[number] and not may_be_resumed then
      for field in pairs(arm.exits) do put(scope, field, false) end
    end
  end
  if verdict.state ~= 'succeeded' then put(scope, value_field(owner, '0'), false) end
end
