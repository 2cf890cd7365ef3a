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

-- Follows each part of a plan that the caller writes. digest, is it the last
query('store_plan', PROGRESS, function(args)
  Runs.store_plan(args[1], args[2] == '1')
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

-- id, workflow, version and digest (both empty for the current version), input, options (JSON, or empty)
-- -> the run's id; nothing without the plan; { version, digest } if the caller has to work out the keys of its limits
transition('enqueue', NEW_WORK, function(args)
  local id, workflow, version, digest = args[1], args[2], args[3], args[4]
  local options = args[6] ~= '' and cjson.decode(args[6]) or {}
  local key = options.idempotency_key and PREFIX .. 'idempotency:' .. options.idempotency_key
  local earlier = key and redis.call('GET', key)
  if earlier then return earlier end
  if redis.call('ZSCORE', RUNS, id) or redis.call('ZSCORE', FORGOTTEN, id) then return id end
  if options.schedule and redis.call('HGET', CURSORS, options.schedule) ~= options.cursor then return id end
  if digest == '' then
    version, digest = current_version(workflow)
    if not digest then return end
  elseif not Runs.has_plan(digest) then
    return
  end
  if plan_record(digest, 'root').keyed and not options.keys then return { version, digest } end

  if key then redis.call('SET', key, id, 'EX', IDEMPOTENCY_SECONDS) end
  if options.schedule then redis.call('HSET', CURSORS, options.schedule, tx.now) end
  local run = Runs.create(id, workflow, version, digest, args[5], options.priority, options.keys)
  local fired, due = run.arm.triggers[options.fired or ''], options.at or tx.now + (options.delay or 0)
  if fired then put(run, 'fired', fired) end
  if due > tx.now then Runs.delay(run, due) else Runs.admit(run) end
  return id
end)
