-- How a run is created, ends, and leaves Redis, and how long its plan stays.

local UNUSED_PLAN_SECONDS = 3600

local function plan_key(digest)
  return PREFIX .. 'plan:' .. digest
end

-- Also keeps an unused plan from expiring under a caller that is about to use it.
function Runs.has_plan(digest)
  local uses = redis.call('HGET', plan_key(digest), 'uses')
  if uses == '0' then redis.call('EXPIRE', plan_key(digest), UNUSED_PLAN_SECONDS) end
  return uses ~= false
end

-- A large plan arrives in parts, and counts as stored once it has `uses`.
function Runs.store_plan(digest, is_last_part, fields)
  local key = plan_key(digest)
  if Runs.has_plan(digest) then return end
  call_with('HSET', key, fields)
  if is_last_part then redis.call('HSET', key, 'uses', 0) end
  redis.call('EXPIRE', key, UNUSED_PLAN_SECONDS)
end

function Runs.create(id, workflow, version, digest, input, priority)
  if redis.call('HINCRBY', plan_key(digest), 'uses', 1) == 1 then redis.call('PERSIST', plan_key(digest)) end
  local run = new_scope(id)
  run.run, run.arm = run, plan_record(digest, 'root')
  put(run, 'plan', digest)
  put(run, 'workflow', workflow)
  put(run, 'version', version)
  put(run, 'status', 'queued')
  put(run, 'seq', 0)
  put(run, 'active', 0)
  if priority then put(run, 'priority', priority) else run.fields.priority = false end
  count('started', '', 1)
  redis.call('ZADD', RUNS, 0, id)
  Scopes.open(run, input)
  return run
end

function Runs.ensure_started(run)
  if run.fields.status ~= 'queued' then return end
  put(run, 'status', 'running')
  put(run, 'startedAt', tx.timestamp)
  emit(run, 'execution.started', '')
end

function Runs.has_ended(run)
  return FINAL[run.fields.status]
end

function Runs.finish(run, outcome, error, ending)
  local status = outcome == 'halted' and 'succeeded' or outcome
  Runs.ensure_started(run)
  put(run, 'status', status)
  put(run, 'finishedAt', tx.timestamp)
  emit(run, 'execution.finished', ',"status":"' .. status .. '"' .. (error and ',"error":' .. error or ''))
  count('ended', status, 1)
  redis.call('ZADD', ENDED, tx.now, run.id)
  prefetch(run, { 'watched', 'waiter' })
  if run.fields.watched then redis.call('RPUSH', PREFIX .. 'done:' .. run.id, status) end
  if run.fields.waiter then Waits.child_ended(find_node(run.fields.waiter), '{"kind":"child"' .. ending .. '}') end
end

function Runs.forget(id)
  local digest = redis.call('HGET', PREFIX .. 'scope:' .. id, 'plan')
  if not digest then return end
  redis.call('UNLINK', PREFIX .. 'scope:' .. id, PREFIX .. 'events:' .. id, PREFIX .. 'done:' .. id,
    PREFIX .. 'mail:' .. id, PREFIX .. 'parked:' .. id)
  if redis.call('HINCRBY', plan_key(digest), 'uses', -1) == 0 then
    redis.call('EXPIRE', plan_key(digest), UNUSED_PLAN_SECONDS)
  end
end
