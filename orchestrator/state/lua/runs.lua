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
function Runs.store_plan(digest, is_last_part)
  local key = plan_key(digest)
  if Runs.has_plan(digest) then return end
  if is_last_part then
    redis.call('HSET', key, 'uses', 0)
    call_with('SADD', QUEUES, cjson.decode(redis.call('HGET', key, 'queues')))
  end
  redis.call('EXPIRE', key, UNUSED_PLAN_SECONDS)
end

function Runs.register(id, digest)
  if redis.call('HINCRBY', plan_key(digest), 'uses', 1) == 1 then redis.call('PERSIST', plan_key(digest)) end
  redis.call('ZADD', RUNS, 0, id)
end

-- The run goes nowhere until it is admitted. `keys` are those of its limits, if they have expressions.
function Runs.create(id, workflow, version, digest, input, priority, keys)
  Runs.register(id, digest)
  local run = new_scope(id)
  run.run, run.arm = run, plan_record(digest, 'root')
  put(run, 'plan', digest)
  put(run, 'workflow', workflow)
  put(run, 'version', version)
  put(run, 'status', 'queued')
  put(run, 'seq', 0)
  put(run, 'active', 0)
  priority = priority or run.arm.priority
  if tonumber(priority) ~= 0 then put(run, 'priority', priority) end
  if keys then put(run, 'g0', keys) end
  count('started', '', 1)
  Scopes.open(run, input)
  return run
end

function Runs.admit(run)
  if run.arm.limits and not Limits.acquire(run) then return put(run, 'held', 'limit') end
  if run.arm.limits or run.fields.held then put(run, 'held', false) end
  Scopes.enter(run, get(run, 'resumed'))
end

function Runs.delay(run, due)
  put(run, 'held', 'time')
  put(run, 'due', due) -- In case it is canceled and resumed before then.
  redis.call('ZADD', TIMERS, due, run.id)
end

function Runs.ensure_started(run)
  if run.fields.status ~= 'queued' then return end
  put(run, 'status', 'running')
  if run.arm.limits then Limits.start(run) end
  if tonumber(run.fields.seq) == 0 then put(run, 'startedAt', tx.timestamp) end
  emit(run, 'execution.started', '')
end

function Runs.has_ended(run)
  return FINAL[run.fields.status]
end

function Runs.finish(run, outcome)
  local status, error = outcome == 'halted' and 'succeeded' or outcome, outcome == 'failed' and get(run, 'error')
  Runs.ensure_started(run)
  put(run, 'status', status)
  put(run, 'finishedAt', tx.timestamp)
  emit(run, 'execution.finished', ',"status":"' .. status .. '"' .. (error and ',"error":' .. error or ''))
  count('ended', status, 1)
  redis.call('ZADD', ENDED, tx.now, run.id)
  prefetch(run, { 'watched', 'waiter', 'held' })
  if run.arm.limits then Limits.release(run) end
  if run.fields.held then
    redis.call('ZREM', TIMERS, run.id)
    put(run, 'held', false)
  end
  if run.fields.watched then redis.call('RPUSH', PREFIX .. 'done:' .. run.id, status) end
  local waiter = run.fields.waiter and find_node(run.fields.waiter)
  if waiter then
    put(run, 'waiter', false)
    Waits.child_ended(waiter, '{"kind":"child"' .. Scopes.ending(run) .. '}')
  end
end

-- Removes a run that SQL has up to `seq`, unless it has been resumed since. Returns whether it is gone.
function Runs.forget(id, seq)
  local key = PREFIX .. 'scope:' .. id
  local digest, current, status, has_remains = unpack(redis.call('HMGET', key, 'plan', 'seq', 'status', 'hasRemains'))
  if not digest then return true end
  if current ~= seq or not FINAL[status] then return false end
  for _, remain in ipairs(has_remains and Resume.keys_of(id) or {}) do redis.call('UNLINK', remain) end
  redis.call('UNLINK', key, PREFIX .. 'events:' .. id, PREFIX .. 'done:' .. id, PREFIX .. 'mail:' .. id, PREFIX .. 'parked:' .. id)
  if redis.call('HINCRBY', plan_key(digest), 'uses', -1) == 0 then
    redis.call('EXPIRE', plan_key(digest), UNUSED_PLAN_SECONDS)
  end
  return true
end
