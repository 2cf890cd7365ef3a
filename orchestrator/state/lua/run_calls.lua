-- Entry points for clients: storing plans, and starting, stopping and reading runs.

local IDEMPOTENCY_SECONDS = 86400
local CURRENT_VERSION_SECONDS = 60 -- SQL has the truth; expiry heals a copy that a crash left stale.

local function workflow_key(name)
  return PREFIX .. 'workflow:' .. name
end

local function current_version(name)
  local version, digest = string.match(redis.call('GET', workflow_key(name)) or '', '^(%d+) (.+)$')
  if digest and Runs.has_plan(digest) then return version, digest end
end

-- digest, is the last part, then fields and values
query('store_plan', NEW_WORK, function(args)
  local digest, is_last_part = table.remove(args, 1), table.remove(args, 1) == '1'
  Runs.store_plan(digest, is_last_part, args)
end)

-- name, version, digest
query('set_current', NEW_WORK, function(args)
  if (tonumber((current_version(args[1]))) or 0) > tonumber(args[2]) then return end
  redis.call('SET', workflow_key(args[1]), args[2] .. ' ' .. args[3], 'EX', CURRENT_VERSION_SECONDS)
end)

-- name -> { version, digest }, or {}
query('get_current', PROGRESS, function(args)
  return { current_version(args[1]) }
end)

-- id, workflow, version and digest (both empty for the current version), input, idempotency key
-- -> the run's id, or nothing if Redis lacks the plan
transition('enqueue', NEW_WORK, function(args)
  local id, workflow, version, digest = args[1], args[2], args[3], args[4]
  local key = args[6] ~= '' and PREFIX .. 'idempotency:' .. args[6]
  local earlier = key and redis.call('GET', key)
  if earlier or redis.call('EXISTS', PREFIX .. 'scope:' .. id) == 1 then return earlier or id end
  if digest == '' then
    version, digest = current_version(workflow)
    if not digest then return end
  elseif not Runs.has_plan(digest) then
    return
  end
  if key then redis.call('SET', key, id, 'EX', IDEMPOTENCY_SECONDS) end
  Runs.create(id, workflow, version, digest, args[5])
  return id
end)

-- id, force -> whether the run was still going
transition('cancel', PROGRESS, function(args)
  local run = find_scope(args[1])
  if not run or Runs.has_ended(run) then return 0 end
  Scopes.stop(run, 'canceled', nil, args[2] == '1')
  return 1
end)

-- id, a token for this sending, type, payload -> whether the run was still going
transition('send_event', NEW_WORK, function(args)
  local run = find_scope(args[1])
  if not run or Runs.has_ended(run) then return 0 end
  if redis.call('SET', PREFIX .. 'sent:' .. args[2], 1, 'NX', 'EX', 120) then Waits.deliver(run, args[3], args[4]) end
  return 1
end)

-- id -> the fields of the run's scope and of each open arm, or {} if the run is not in Redis
query('read', READS, function(args)
  local scopes = { redis.call('HGETALL', PREFIX .. 'scope:' .. args[1]) }
  if not scopes[1][1] then return {} end
  for _, id in ipairs(redis.call('ZRANGE', PREFIX .. 'arms:' .. args[1], 0, -1)) do
    append(scopes, redis.call('HGETALL', PREFIX .. 'scope:' .. id))
  end
  return scopes
end)

-- id -> like `read` once the run has ended. Until then nothing, and its end will push to the run's `done` list.
query('watch', PROGRESS, function(args)
  local key = PREFIX .. 'scope:' .. args[1]
  local status = redis.call('HGET', key, 'status')
  if not status then return {} end
  if FINAL[status] then return { redis.call('HGETALL', key) } end
  redis.call('HSETNX', key, 'watched', 1)
  return false
end)

-- The seq of the last event that has moved to SQL, and the run's status.
local function spilled(id)
  local header = redis.call('HMGET', PREFIX .. 'scope:' .. id, 'seq', 'status')
  return header[1] and header[1] - redis.call('LLEN', PREFIX .. 'events:' .. id), header[2]
end

-- id, after, count -> { the seq before the first event given, events, status }, or {} if the run is not in Redis
query('events', READS, function(args)
  local gone, status = spilled(args[1])
  if not gone then return {} end
  local skip = math.max(args[2] - gone, 0)
  return { gone + skip, redis.call('LRANGE', PREFIX .. 'events:' .. args[1], skip, skip + args[3] - 1), status }
end)

-- the id to list back from, count, then field names -> for each run its id and those fields
query('list', READS, function(args)
  local rows = {}
  for position, id in ipairs(redis.call('ZRANGE', RUNS, '(' .. args[1], '-', 'BYLEX', 'REV', 'LIMIT', 0, args[2])) do
    rows[position] = { id, unpack(redis.call('HMGET', PREFIX .. 'scope:' .. id, unpack(args, 3))) }
  end
  return rows
end)
