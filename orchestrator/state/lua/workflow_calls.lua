-- Entry points for storing plans, and for starting runs of them.

local CURRENT, CURSORS = PREFIX .. 'current', PREFIX .. 'cron'
local IDEMPOTENCY_SECONDS = 86400

local function current_entry(name)
  return string.match(redis.call('HGET', CURRENT, name) or '', '^(%d+) (.+)$')
end

local function current_version(name)
  local version, digest = current_entry(name)
  if digest and Runs.has_plan(digest) then return version, digest end
end

-- digest, is the last part, then fields and values
query('store_plan', NEW_WORK, function(args)
  local digest, is_last_part = table.remove(args, 1), table.remove(args, 1) == '1'
  Runs.store_plan(digest, is_last_part, args)
end)

-- name, version, digest or 'deleted'
query('set_current', PROGRESS, function(args)
  local version, digest = current_entry(args[1])
  if version and (version - args[2] > 0 or version == args[2] and digest == 'deleted') then return end
  redis.call('HSET', CURRENT, args[1], args[2] .. ' ' .. args[3])
end)

-- name -> { version, digest }, or {}
query('get_current', PROGRESS, function(args)
  return { current_version(args[1]) }
end)

-- hash, field, value
query('drop_if_unchanged', PROGRESS, function(args)
  if redis.call('HGET', args[1], args[2]) == args[3] then redis.call('HDEL', args[1], args[2]) end
end)

-- keys of schedules -> { now, each one's cursor }
query('cron_cursors', PROGRESS, function(keys)
  local reply = { (read_clock()) }
  for position, key in ipairs(keys) do
    redis.call('HSETNX', CURSORS, key, reply[1])
    reply[position + 1] = tonumber(redis.call('HGET', CURSORS, key))
  end
  return reply
end)

-- id, workflow, version and digest (both empty for the current version), input, idempotency key, priority, the trigger
-- node that fired, a schedule's key and the cursor that it must still have -> the run's id, or nothing without the plan
transition('enqueue', NEW_WORK, function(args)
  local id, workflow, version, digest, schedule = args[1], args[2], args[3], args[4], args[9]
  local key = args[6] ~= '' and PREFIX .. 'idempotency:' .. args[6]
  local earlier = key and redis.call('GET', key)
  if earlier then return earlier end
  if redis.call('ZSCORE', RUNS, id) or redis.call('ZSCORE', FORGOTTEN, id) then return id end
  if schedule and redis.call('HGET', CURSORS, schedule) ~= args[10] then return id end
  if digest == '' then
    version, digest = current_version(workflow)
    if not digest then return end
  elseif not Runs.has_plan(digest) then
    return
  end
  if key then redis.call('SET', key, id, 'EX', IDEMPOTENCY_SECONDS) end
  if schedule then redis.call('HSET', CURSORS, schedule, tx.now) end
  local run = Runs.create(id, workflow, version, digest, args[5], args[7] ~= '0' and args[7])
  local fired = run.arm.triggers[args[8]]
  if fired then put(run, 'fired', fired) else run.fields.fired = false end
  return id
end)
