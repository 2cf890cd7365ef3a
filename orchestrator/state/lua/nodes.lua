-- How a node starts, is retried and ends, and how its edges settle.
--
-- A verdict is { state = 'succeeded' | 'failed' | 'canceled' | 'skipped' } with
--   succeeded: output (a handle), halts (it ends its scope), arms (those whose leaving edges count)
--   failed:    error (JSON), retryable, insists (on a retry, whatever the limit), after (the least delay, in ms)

local MAX_LOSSES = 3
local MAX_DELAY_MS = 365 * 86400000 -- Keeps an exponential backoff finite.
local SHORT_RETRY_MS = 5000 -- Up to here Celery's Task.retry carries the delay.

local ACTIVE = { queued = 1, dispatched = 1, running = 1 }
local FINAL = { succeeded = true, failed = true, skipped = true, canceled = true }

function Nodes.move(node, state)
  local change = (ACTIVE[state] or 0) - (ACTIVE[node.state] or 0)
  node.state, node.changed = state, true
  if change == 0 then return end
  local run = node.scope.run
  add(run, 'active', change)
  if run.arm.limit and not node.spec.suspends then
    add(run, 'busy', change)
    tx.limited[run] = true
  end
end

function Nodes.start(node)
  Runs.ensure_started(node.scope.run)
  Nodes.move(node, 'running')
  if wait_of(node) or Limits.needs_keys(node) then return end -- Neither begins an attempt.
  if node.spec.limits then Limits.start(node) end
  node.attempts = node.failures == '0' and '1' or tostring(node.failures + 1)
  if node.started == '' then node.started = tx.timestamp end
  emit_for(node, 'node.started', ',"attempt":' .. node.attempts)
end

function Nodes.failure(node, kind, message)
  local error = '{"message":' .. cjson.encode(message) .. ',"type":"' .. kind .. '","nodeId":' .. node.spec.id .. '}'
  return { state = 'failed', error = error }
end

function Nodes.timeout(node, milliseconds)
  local verdict = Nodes.failure(node, 'TimeoutError', 'Timed out after ' .. milliseconds .. ' ms')
  verdict.retryable = true
  return verdict
end

-- Edges ---------------------------------------------------------------------------------------------------------

function Nodes.settle_edge(scope, index, active)
  local degree = plan_record(scope.run.fields.plan, index).degree
  if degree > 1 then
    -- Twice the number of settled edges, plus one if any was active.
    local field = 'e' .. index
    local tally = (get(scope, field) or 0) + 2
    if active and tally % 2 == 0 then tally = tally + 1 end
    put(scope, field, tally)
    if tally < 2 * degree then return end
    active = tally % 2 == 1
  end
  local node = node_at(scope, index)
  if node.state ~= 'pending' then return end -- The run has been resumed, and this node stands.
  if not active then return Nodes.conclude(node, { state = 'skipped' }) end
  Dispatch.schedule(node)
end

function Agenda.steps.settle(scope, cursor, index)
  local node = node_at(scope, index)
  local targets, sources = node.spec.targets, node.spec.sources
  for edge = cursor, #targets do
    if scope.fields.stopped then return nil end
    if not Agenda.has_budget() then return edge end
    Nodes.settle_edge(scope, targets[edge], node.state ~= 'skipped' and get(scope, sources[edge]))
  end
end

-- Ending --------------------------------------------------------------------------------------------------------

function Nodes.delay(node, milliseconds)
  Nodes.move(node, 'delayed')
  redis.call('ZADD', TIMERS, tx.now + milliseconds, node.ref .. DELAY)
end

-- Since the run was last resumed.
local function retries_made(node)
  return node.failures - (get(node.scope, 'b' .. node.index) or 0)
end

-- Returns the delay if `task` is to carry the retry.
local function retry(node, verdict, task)
  local spec, number = node.spec, retries_made(node) + 1
  local factor = spec.backoff == 'linear' and number or spec.backoff == 'exponential' and 2 ^ math.min(number - 1, 60)
  local delay = math.min(math.max((spec.delay or 0) * (factor or 1), verdict.after or 0), MAX_DELAY_MS)
  node.failures, node.losses = node.failures + 1, 0
  count('retries', spec.type, 1)
  emit_for(node, 'node.retrying', ',"attempt":' .. node.attempts .. ',"delayMs":' .. delay .. ',"error":' .. verdict.error)
  -- Task.retry would bypass limits, and keeps the queue and time limits of the task.
  if task and delay <= SHORT_RETRY_MS and not node.scope.run.arm.limit and not spec.limits
    and task.queue == queue_of(node) and task.timeout == spec.timeout then
    Nodes.move(node, 'retrying')
    task.holder, task.step, task.since = '', 0, tx.now + delay
    write_task(task)
    redis.call('ZADD', LEASES, task.since + DELIVERY_MS, task.id)
    return delay
  end
  if delay == 0 then Dispatch.schedule(node) else Nodes.delay(node, delay) end
end

local function finish(node, verdict)
  local scope, state = node.scope, verdict.state
  local tolerated = state == 'failed' and node.spec.tolerant
  Nodes.move(node, state)
  if node.started ~= '' then node.finished = tx.timestamp end
  if state == 'succeeded' then
    node.output = verdict.output
    if node.failures ~= '0' then
      put(scope, 'x' .. node.index, false)
      put(scope, 't' .. node.index, false)
    end
    emit_for(node, 'node.finished', '')
  elseif state == 'failed' then
    emit_for(node, 'node.failed', ',"attempt":' .. node.attempts .. ',"error":' .. verdict.error)
  else
    Runs.ensure_started(scope.run)
    emit_for(node, 'node.' .. state, '')
  end
  if tolerated then
    node.output = '0'
    put(scope, value_field(node, '0'), '{"error":' .. verdict.error .. '}')
  end
  if (state == 'succeeded' or tolerated) and node.index > tonumber(scope.fields.last) then
    put(scope, 'last', node.index)
  end

  if verdict.halts then
    if scope.fields.stopped then put(scope, 'halted', 1) end -- It is too late now, but holds if the run is resumed.
    Scopes.stop(scope, 'halted')
  elseif state == 'failed' and not tolerated then
    Scopes.stop(scope, 'failed', verdict)
  elseif state ~= 'canceled' and node.spec.targets[1] then
    Agenda.add('settle', scope, 1, node.index)
  end
  Scopes.count_down(scope)
end

-- Ends the node's attempt. Returns the delay if `task` is to carry a retry.
function Nodes.conclude(node, verdict, task)
  local spec, wait = node.spec, wait_of(node)
  if wait then
    verdict = wait.fate or verdict
    if Waits.close(node, verdict) then return end
  end
  if spec.limits then Limits.release(node) end
  local failed = verdict.state == 'failed'
  local retries = failed and not node.scope.fields.stopped
    and (verdict.insists or verdict.retryable and retries_made(node) < spec.retries)
  local may_be_resumed = verdict.state == 'canceled' or failed and not retries and not spec.tolerant
  if wait then Waits.finish(node, may_be_resumed) end
  if failed then put(node.scope, 'x' .. node.index, verdict.error) end
  if retries then
    for _, arm in ipairs(spec.arms or {}) do Scopes.clear_arm(node.scope, arm) end -- It starts from nothing.
    return retry(node, verdict, task)
  end
  if spec.arms then Scopes.close_arms(node, verdict, wait and wait.entered or {}, may_be_resumed) end
  finish(node, verdict)
end

-- Ends a node from outside, with `fate`. One that asked to clean up goes on until it ends itself, unless `force`.
function Nodes.interrupt(node, fate, force)
  if FINAL[node.state] then return end
  local wait = wait_of(node)
  if wait and not wait.kept then
    if not wait.fate or fate.state == 'canceled' then wait.fate = fate end
    Waits.stop_children(node, force)
    if node.state == 'closing' or (wait.cleanup and not force) then return end
  end
  Dispatch.withdraw(node)
  Nodes.conclude(node, fate)
end

-- The process that held the task was last seen alive at `alive_at`, and will not report.
function Nodes.lose(task, alive_at)
  local node = task.node
  drop_task(task.id)
  node.task = ''
  if not node.spec.light and alive_at - task.since >= tonumber(node.spec.timeout) then
    return Nodes.conclude(node, Nodes.timeout(node, node.spec.timeout))
  end
  node.losses = node.losses + 1
  count('lost', node.spec.type, 1)
  if node.losses >= MAX_LOSSES then
    return Nodes.conclude(node, Nodes.failure(node, 'WorkerLost', 'The process running this node died 3 times'))
  end
  -- On the shared event loop, a node that kills its process would use up its neighbours' chances too.
  if node.losses == MAX_LOSSES - 1 then node.lane = 'process' end
  Dispatch.schedule(node)
end
