-- Entry points for steering and reading runs.

-- id, force -> whether the run was still going
transition('cancel', PROGRESS, function(args)
  local run = find_scope(args[1])
  if not run or Runs.has_ended(run) then return 0 end
  Scopes.stop(run, 'canceled', nil, args[2] == '1')
  return 1
end)

-- id, a token for this sending, type, payload -> 1, or 0 if the run has ended, or -1 if it can keep no more
transition('send_event', NEW_WORK, function(args)
  local run = find_scope(args[1])
  if not run or Runs.has_ended(run) then return 0 end
  if redis.call('EXISTS', PREFIX .. 'sent:' .. args[2]) == 1 then return 1 end
  if not Waits.deliver(run, args[3], args[4]) then return -1 end
  redis.call('SET', PREFIX .. 'sent:' .. args[2], 1, 'EX', 120)
  return 1
end)

-- id, a token for this request -> the status that the run had, or nothing if it is not in Redis
transition('resume', NEW_WORK, function(args)
  local run = find_scope(args[1])
  if not run then return end
  local status = get(run, 'resumedBy') == args[2] and 'failed' or run.fields.status
  if run.fields.resumedBy ~= args[2] and (status == 'failed' or status == 'canceled') then
    put(run, 'resumedBy', args[2])
    Resume.run(run)
  end
  return status
end)

local READ_ALL = {
  hash = function(key) return redis.call('HGETALL', key) end,
  list = function(key) return redis.call('LRANGE', key, 0, -1) end,
  zset = function(key) return redis.call('ZRANGE', key, 0, -1) end,
}

-- id, seq -> as JSON, { key, type, contents } for each of the run's keys; nothing unless it ended at that seq
query('dump', READS, function(args)
  local seq, status = unpack(redis.call('HMGET', PREFIX .. 'scope:' .. args[1], 'seq', 'status'))
  if seq ~= args[2] or not FINAL[status] then return false end
  local dump = {}
  for _, key in ipairs(Resume.keys_of(args[1])) do
    local kind = redis.call('TYPE', key).ok
    if READ_ALL[kind] then append(dump, { key, kind, READ_ALL[kind](key) }) end
  end
  return cjson.encode(dump)
end)

-- Puts an archived run back, as an ended one, unless it has been here and gone again since the caller read SQL.
-- id, digest, what `dump` gave (JSON), when the caller last saw it gone -> 0 without the plan, or else 1
query('put_back', NEW_WORK, function(args)
  if redis.call('ZSCORE', RUNS, args[1]) or (redis.call('ZSCORE', FORGOTTEN, args[1]) or '') ~= args[4] then return 1 end
  if not Runs.has_plan(args[2]) then return 0 end
  for _, entry in ipairs(cjson.decode(args[3])) do -- Users' JSON is in there only as strings.
    local key, kind, contents = unpack(entry)
    if kind == 'zset' then
      for _, member in ipairs(contents) do redis.call('ZADD', key, 0, member) end
    else
      call_with(kind == 'hash' and 'HSET' or 'RPUSH', key, contents)
    end
  end
  Runs.register(args[1], args[2])
  redis.call('ZADD', ENDED, read_clock(), args[1])
  return 1
end)

-- id -> the fields of the run's scope, or nothing if the caller had better scan it; then those of each open arm
query('read', READS, function(args)
  local key = PREFIX .. 'scope:' .. args[1]
  local scopes = { redis.call('HLEN', key) <= 2000 and not redis.call('HGET', key, 'large') and redis.call('HGETALL', key) }
  for _, id in ipairs(redis.call('ZRANGE', PREFIX .. 'arms:' .. args[1], 0, -1)) do
    append(scopes, redis.call('HGETALL', PREFIX .. 'scope:' .. id))
  end
  return scopes
end)

-- id -> whether the run is still going. Its end will then push to its `done` list.
query('watch', PROGRESS, function(args)
  local key = PREFIX .. 'scope:' .. args[1]
  local status = redis.call('HGET', key, 'status')
  if not status or FINAL[status] then return 0 end
  redis.call('HSETNX', key, 'watched', 1)
  return 1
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

-- the id to list back from, count, status or '', workflow or '', then field names
-- -> { the last id looked at, then for each run that matches its id and those fields }
query('list', READS, function(args)
  local status, workflow, ids = args[3], args[4], {}
  if FINAL[status] and redis.call('ZCARD', ENDED) <= tonumber(args[2]) then -- Spares reading all the runs that sleep.
    for _, id in ipairs(redis.call('ZRANGE', ENDED, 0, -1)) do ids[#ids + 1] = id < args[1] and id or nil end
    table.sort(ids, function(a, b) return a > b end)
  else
    ids = redis.call('ZRANGE', RUNS, '(' .. args[1], '-', 'BYLEX', 'REV', 'LIMIT', 0, args[2])
  end
  local reply = { ids[#ids] }
  for _, id in ipairs(ids) do
    local key = PREFIX .. 'scope:' .. id
    local head = redis.call('HMGET', key, 'status', 'active', 'workflow')
    local shown = head[1] == 'running' and head[2] == '0' and 'waiting' or head[1]
    if shown and (status == '' or status == shown) and (workflow == '' or workflow == head[3]) then
      append(reply, { id, unpack(redis.call('HMGET', key, unpack(args, 5))) })
    end
  end
  return reply
end)
