-- Suspending a node and waking it. Whatever wakes it goes through its inbox, so nothing is missed while it runs.
--
-- A node's wait holds
--   children  how many of its arms and child runs are open     entered  which arms it has opened
--   child     the id of the run it awaits                      event    its entry among the run's listeners
--   taken     how many signals the current resume was given    cleanup  whether it goes on when interrupted
--   fate      the verdict that an interruption has imposed     verdict  what it ends with once its children have
--   kept      it has ended, and is there for a resume of the run
--   unfinished  the slots of arms that failed or were cut off
--   shown, pinned, latest  which iteration the parent scope shows: see scopes.lua

local SIGNALS_PER_RESUME = 256
local TIMER = '{"kind":"timer"}'
local MAX_MAIL = 10000
local MAX_DEPTH = 16 -- Of child runs.

local function inbox_key(node)
  return PREFIX .. 'inbox:' .. node.ref
end

local function disarm(node, wait)
  redis.call('ZREM', TIMERS, node.ref)
  if wait.event then redis.call('ZREM', PREFIX .. 'listeners:' .. node.scope.run.id, wait.event) end
  wait.event = nil
end

function Waits.signal(node, signal)
  redis.call('RPUSH', inbox_key(node), signal)
  if node.state == 'waiting' then Dispatch.schedule(node) end
end

-- Of a timer and an event, only the first reaches the node.
local function wake(node, signal)
  disarm(node, wait_of(node))
  Waits.signal(node, signal)
end

function Waits.take_signals(node, wait)
  local signals = redis.call('LRANGE', inbox_key(node), 0, SIGNALS_PER_RESUME - 1)
  wait.taken = #signals
  return '[' .. table.concat(signals, ',') .. ']'
end

function Waits.fire_timer(timer)
  if Limits.fire_timer(timer) then return end
  if not string.find(timer, '/', 1, true) then
    local run = find_scope(timer)
    if not run or not get(run, 'held') then return end
    put(run, 'due', false)
    return Runs.admit(run)
  end
  local ref, kind = string.match(timer, '^([^!~]+)(.?)$')
  local node = find_node(ref)
  if not node then return end
  if kind == DEADLINE then
    Nodes.interrupt(node, Nodes.timeout(node, node.spec.deadline))
  elseif kind == DELAY then
    Dispatch.schedule(node)
  else
    wake(node, TIMER)
  end
end

-- Events sent to a run ------------------------------------------------------------------------------------------

-- Unclaimed events and the nodes that listen are kept alike, as "<hash of the type><position><text>".
local function line_up(run, list, topic, text, goes_first)
  local entry = redis.sha1hex(topic) .. string.format(goes_first and '0%011d' or '1%011d', add(run, 'lined', 1)) .. text
  redis.call('ZADD', PREFIX .. list .. run.id, 0, entry)
  return entry
end

local function take_oldest(run, list, topic)
  local key, hash = PREFIX .. list .. run.id, redis.sha1hex(topic)
  local entry = redis.call('ZRANGE', key, '[' .. hash, '(' .. hash .. ':', 'BYLEX', 'LIMIT', 0, 1)[1]
  if not entry then return nil end
  redis.call('ZREM', key, entry)
  return string.sub(entry, #hash + 13)
end

-- Returns false if the run has too many events that nothing has waited for.
function Waits.deliver(run, topic, payload)
  local signal = '{"kind":"event","result":' .. payload .. '}'
  local listener = take_oldest(run, 'listeners:', topic)
  if not listener and redis.call('ZCARD', PREFIX .. 'mail:' .. run.id) >= MAX_MAIL then return false end
  if listener then wake(find_node(listener), signal) else line_up(run, 'mail:', topic, signal) end
  return true
end

-- Suspending ----------------------------------------------------------------------------------------------------

-- Starts a child run, or takes up the one that the node had before it was resumed. Returns whether the node now waits.
local function await_child(node, wait, child, input)
  local run = node.scope.run
  local depth, started = (get(run, 'depth') or 0) + 1, find_scope(child.id)
  if depth > MAX_DEPTH then return wake(node, '{"kind":"too_deep","result":' .. MAX_DEPTH .. '}') end
  if started and started.fields.status == 'succeeded' then
    return wake(node, '{"kind":"child"' .. Scopes.ending(started) .. '}')
  elseif started then
    if Runs.has_ended(started) then Resume.run(started) end
  elseif child.plan == '' then -- It has been archived again since the node put it back.
    return wake(node, '{"kind":"resumed"}')
  elseif child.awaited and Limits.is_held_above(run, plan_record(child.plan, 'root').limits, child.keys) then
    return wake(node, '{"kind":"deadlock"}')
  else
    started = Runs.create(child.id, child.workflow, child.version, child.plan, input, run.fields.priority, child.keys)
    Runs.admit(started)
    put(started, 'depth', depth)
    put(started, 'parentId', run.id)
    put(node.scope, 'c' .. node.index, child.id)
  end
  if child.awaited then
    put(started, 'waiter', node.ref)
    wait.children, wait.child = wait.children + 1, child.id
  end
  wait.had_child = true
  return true
end

-- `order` says what to open and wait for; `payloads` holds the JSON that it refers to by position.
function Waits.suspend(node, order, payloads)
  local run, wait = node.scope.run, wait_of(node)
  if wait then
    redis.call('LTRIM', inbox_key(node), wait.taken, -1)
  else
    wait = { children = 0, entered = {}, unfinished = {} }
    node.wait = wait
    if Scopes.repeats(node.spec) then
      put(node.scope, 'done' .. node.index, 0)
      put(node.scope, 'total' .. node.index, order.total and string.format('%.0f', order.total) or false)
    end
    emit_for(node, 'node.waiting', '')
    if node.spec.deadline then redis.call('ZADD', TIMERS, tx.now + node.spec.deadline, node.ref .. DEADLINE) end
  end
  node.losses, wait.cleanup = 0, order.cleanup
  Nodes.move(node, 'waiting')
  if order.provisional then put(node.scope, 'k' .. node.index, get(node.scope, 'm' .. node.index)) end
  put(node.scope, 'm' .. node.index, payloads[order.memo])
  if order.handled then
    wait.unfinished[tostring(order.handled)] = nil
    Resume.free_arm(node, order.handled)
  end

  local kept = {}
  for name, position in pairs(order.keep) do append(kept, name, payloads[position]) end
  call_with('HSET', PREFIX .. 'kept:' .. node.ref, kept)

  for _, opening in ipairs(order.arms) do
    wait.children, wait.entered[tostring(opening.arm)] = wait.children + 1, true
    local scope = Scopes.open_arm(node, opening.arm, opening.slot, opening.shielded, payloads[opening.input])
    if wait.fate and not opening.shielded then Scopes.stop(scope, 'canceled') end
  end
  if order.child and not await_child(node, wait, order.child, payloads[order.child.input]) then return end

  wait.topic = order.event
  local early = order.event and take_oldest(run, 'mail:', order.event)
  local due = order.wake_at or order.wake_in and tx.now + order.wake_in
  if early then
    wake(node, early)
  elseif due and due <= tx.now then
    wake(node, TIMER)
  else
    if order.event then wait.event = line_up(run, 'listeners:', order.event, node.ref) end
    if due then redis.call('ZADD', TIMERS, due, node.ref) end
    if redis.call('EXISTS', inbox_key(node)) == 1 then Dispatch.schedule(node) end
  end
end

-- Closing -------------------------------------------------------------------------------------------------------

function Waits.stop_children(node, force)
  local wait = wait_of(node)
  if wait.child then Scopes.stop(find_scope(wait.child), 'canceled', nil, force) end
  if node.spec.arms then Scopes.stop_arms(node, force) end
end

-- Stops what the node waited for. Returns true if its end has to wait until its children have stopped.
function Waits.close(node, verdict)
  local wait = wait_of(node)
  disarm(node, wait)
  redis.call('ZREM', TIMERS, node.ref .. DEADLINE)
  if wait.children == 0 then return false end
  wait.verdict = verdict
  Nodes.move(node, 'closing')
  Waits.stop_children(node)
  return true
end

-- A sleep or a wait for an event starts over when its run is resumed, so only the others keep anything.
function Waits.finish(node, may_be_resumed)
  if may_be_resumed and (node.spec.arms or node.wait.had_child) then
    node.wait.kept = true
    return Resume.keep(node.scope.run, node.ref)
  end
  local unused = may_be_resumed and node.wait.topic and redis.call('LINDEX', inbox_key(node), 0)
  if unused and unused ~= TIMER then -- The node was cut off before it could take its event.
    local listener = take_oldest(node.scope.run, 'listeners:', node.wait.topic)
    if listener then wake(find_node(listener), unused) else line_up(node.scope.run, 'mail:', node.wait.topic, unused, true) end
  end
  redis.call('UNLINK', inbox_key(node), PREFIX .. 'kept:' .. node.ref)
  if node.spec.arms then Resume.free_inside(node) end
  node.wait = false
  for _, prefix in ipairs({ 'w', 'm', 'k' }) do put(node.scope, prefix .. node.index, false) end
end

function Waits.child_ended(node, signal)
  local wait = wait_of(node)
  wait.children, wait.child = wait.children - 1, nil
  if node.spec.arms then Waits.signal(node, signal) else wake(node, signal) end
  if node.state == 'closing' and wait.children == 0 then Nodes.conclude(node, wait.verdict) end
end
