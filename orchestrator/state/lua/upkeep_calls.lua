-- Entry points for the duties that every worker performs: timers, recovery and archiving.

local UPKEEP = PREFIX .. 'upkeep'
local WORKERS = PREFIX .. 'workers'
local PRESENCE_MS = 15000
local FORGOTTEN_MS = 60000 -- Longer than a client goes on repeating an enqueue.
local BATCH = 200
local ARCHIVER_MS = 30000 -- Runs that one archiver took and has not stored after this long go to another.

local function celery_queues()
  local queues = {}
  for _, name in ipairs(redis.call('SMEMBERS', QUEUES)) do
    append(queues, 'edgewise.' .. name .. '.process', 'edgewise.' .. name .. '.async')
  end
  return queues
end

local function due(key, now)
  return redis.call('ZRANGE', key, '-inf', now, 'BYSCORE', 'LIMIT', 0, BATCH)
end

-- After a silence Redis itself may have been away, and healthy workers need time to renew their leases.
local function leases_can_be_trusted()
  local times = redis.call('HMGET', UPKEEP, 'ticked', 'trusted')
  local ticked, trusted = tonumber(times[1]) or 0, tonumber(times[2]) or 0
  if tx.now - ticked > LEASE_MS / 2 then trusted = tx.now + LEASE_MS end
  if tx.now - ticked >= 1000 then
    redis.call('HSET', UPKEEP, 'ticked', tx.now, 'trusted', trusted)
    store_counts()
    redis.call('ZREMRANGEBYSCORE', FORGOTTEN, 0, tx.now - FORGOTTEN_MS)
  end
  return tx.now >= trusted
end

local function recover(id)
  local task = find_task(id)
  if not task then return redis.call('ZREM', LEASES, id) end
  if task.holder ~= '' then
    Nodes.lose(task, redis.call('ZSCORE', LEASES, id) - LEASE_MS)
  elseif task.node.state == 'dispatched' and Dispatch.is_in_celery_list(task) then
    redis.call('ZADD', LEASES, tx.now + DELIVERY_MS, id)
  else
    requeue(task)
  end
end

-- -> { ms until the next timer, or -1; ids of tasks to revoke }
transition('tick', PROGRESS, function()
  for _, timer in ipairs(due(TIMERS, tx.now)) do
    if redis.call('ZREM', TIMERS, timer) == 1 then Waits.fire_timer(timer) end
  end
  if leases_can_be_trusted() then
    for _, id in ipairs(due(LEASES, tx.now)) do recover(id) end
  end
  Agenda.resume()
  propagate()
  for _, queue in ipairs(celery_queues()) do tx.queues[queue] = true end
  local soonest = redis.call('ZRANGE', TIMERS, 0, 0, 'WITHSCORES')[2]
  return { soonest and math.max(soonest - tx.now, 0) or -1, redis.call('LPOP', REVOKES, BATCH) or {} }
end)

-- A lane's process has died, so its tasks need not wait for their leases. its holders' prefix, was it on purpose
transition('abandon_all', PROGRESS, function(args)
  local records = redis.call('HGETALL', TASKS)
  for position = 1, #records, 2 do
    local task = string.sub(records[position + 1], 1, #args[1]) == args[1] and find_task(records[position])
    if task and args[2] == '1' then
      requeue(task)
    elseif task then
      Nodes.lose(task, tx.now)
    end
  end
end)

-- least age in ms -> ids of ended runs for the caller to archive
query('take_ended', PROGRESS, function(args)
  local now = read_clock()
  local ids, entries = due(ENDED, now - args[1]), {}
  for _, id in ipairs(ids) do append(entries, now + ARCHIVER_MS, id) end
  call_with('ZADD', ENDED, entries)
  return ids
end)

-- ids of runs, each with the seq up to which SQL now has it
query('forget', PROGRESS, function(args)
  local now, ids, entries = read_clock(), {}, {}
  for position = 1, #args, 2 do
    if Runs.forget(args[position], args[position + 1]) then
      append(ids, args[position])
      append(entries, now, args[position])
    end
  end
  call_with('ZREM', ENDED, ids)
  call_with('ZREM', RUNS, ids)
  call_with('ZADD', FORGOTTEN, entries)
end)

-- id, the seq up to which SQL now has the run's events
query('forget_events', PROGRESS, function(args)
  local gone = spilled(args[1])
  if gone and args[2] - gone > 0 then redis.call('LTRIM', PREFIX .. 'events:' .. args[1], args[2] - gone, -1) end
end)

-- -> { counts, the buckets' bounds, each queue's backlog, runs in Redis, tasks, ended runs }
transition('metrics', PROGRESS, function()
  store_counts()
  local backlogs = {}
  for position, queue in ipairs(celery_queues()) do backlogs[position] = { queue, Dispatch.backlog(queue) } end
  return {
    redis.call('HGETALL', METRICS), BUCKETS_MS, backlogs,
    redis.call('ZCARD', RUNS), redis.call('HLEN', TASKS), redis.call('ZCARD', ENDED),
  }
end)

-- what a worker says about itself
query('announce', PROGRESS, function(args)
  local now = read_clock()
  redis.call('ZADD', WORKERS, now, args[1])
  redis.call('ZREMRANGEBYSCORE', WORKERS, 0, now - PRESENCE_MS)
end)

query('workers', READS, function()
  return redis.call('ZRANGE', WORKERS, read_clock() - PRESENCE_MS, '+inf', 'BYSCORE')
end)
