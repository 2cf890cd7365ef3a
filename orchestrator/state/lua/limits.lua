-- Concurrency and rate limits that hold across runs and workers.
--
-- A limit has slots, and a line of those that wait for one. A node or a run takes its slots in the plan's order before it
-- is queued. It keeps a concurrency slot until its attempt ends. A rate slot comes back by a timer, one period after the
-- start that used it, so no window of that length has more starts than there are slots.
--
-- A taker is a node or a run. Its scope has 'g<index>', its keys once their expressions are filled in, and 'h<index>',
-- how many slots it holds; a run has index 0.

local RATE_TIMER = '='

local function limits_of(taker)
  if taker.spec then return taker.spec.limits, taker.scope, taker.index, taker.ref end
  return taker.arm.limits, taker, 0, taker.id
end

local function slots_key(key) return PREFIX .. 'limit:' .. key end
local function line_key(key) return PREFIX .. 'line:' .. key end

local function key_of(taker, position)
  local limits, scope, index = limits_of(taker)
  return limits[position].key or cjson.decode(get(scope, 'g' .. index))[position]
end

local function held_by(taker)
  local _, scope, index = limits_of(taker)
  return tonumber(get(scope, 'h' .. index)) or 0
end

local function set_held(taker, held)
  local _, scope, index = limits_of(taker)
  put(scope, 'h' .. index, held > 0 and held)
end

local function give_back(key)
  redis.call('HINCRBY', slots_key(key), 'used', -1)
  append(tx.freed, key)
end

-- A key with an expression needs a worker to fill it in, before the node can line up.
function Limits.needs_keys(node)
  return node.spec.keyed and not get(node.scope, 'g' .. node.index)
end

-- Returns whether the taker has all of its slots. If not, it is in a line.
function Limits.acquire(taker)
  local limits, scope, _, name = limits_of(taker)
  for position = held_by(taker) + 1, #limits do
    local key = key_of(taker, position)
    local used = tonumber(redis.call('HGET', slots_key(key), 'used')) or 0
    if used >= limits[position].limit or redis.call('EXISTS', line_key(key)) == 1 then
      local ticket = redis.call('HINCRBY', slots_key(key), 'tickets', 1)
      redis.call('ZADD', line_key(key), ticket - (tonumber(scope.run.fields.priority) or 0) * LEVEL, name)
      return false
    end
    redis.call('HINCRBY', slots_key(key), 'used', 1)
    set_held(taker, position)
  end
  return true
end

-- Whether a child run with these limits could never start, because the runs that would wait for it hold every slot.
function Limits.is_held_above(run, limits, keys)
  if not limits or limits[1].period then return false end
  local key, holders = limits[1].key or cjson.decode(keys)[1], 0
  while run do
    if held_by(run) > 0 and key_of(run, 1) == key then holders = holders + 1 end
    local waiter = get(run, 'waiter') and find_node(get(run, 'waiter'))
    run = waiter and waiter.scope.run
  end
  return holders >= limits[1].limit
end

-- The taker starts, and so uses up its rate slot, which is always the last.
function Limits.start(taker)
  local limits, _, _, name = limits_of(taker)
  local period = limits[#limits].period
  if not period or held_by(taker) < #limits then return end
  redis.call('ZADD', TIMERS, tx.now + period, RATE_TIMER .. key_of(taker, #limits) .. ' ' .. name .. tx.timestamp)
  set_held(taker, #limits - 1)
end

-- Gives back what the taker holds, and takes it out of any line.
function Limits.release(taker)
  local limits, _, _, name = limits_of(taker)
  if taker.spec and Limits.needs_keys(taker) then return end
  local held = held_by(taker)
  for position = 1, held do give_back(key_of(taker, position)) end
  set_held(taker, 0)
  if held < #limits and redis.call('ZREM', line_key(key_of(taker, held + 1)), name) == 1 then
    append(tx.freed, key_of(taker, held + 1))
  end
end

function Limits.fire_timer(timer)
  local key = string.match(timer, '^' .. RATE_TIMER .. '(%S+)')
  if key then give_back(key) end
  return key
end

-- Hands a limit's free slots to the front of its line.
function Limits.serve(key)
  local used = tonumber(redis.call('HGET', slots_key(key), 'used')) or 0
  while true do
    local name = redis.call('ZRANGE', line_key(key), 0, 0)[1]
    if not name then return used == 0 and redis.call('DEL', slots_key(key)) end
    local is_node = string.find(name, '/', 1, true)
    local taker = is_node and find_node(name) or not is_node and find_scope(name)
    if taker and used >= limits_of(taker)[held_by(taker) + 1].limit then return end
    redis.call('ZREM', line_key(key), name)
    if taker then
      used = redis.call('HINCRBY', slots_key(key), 'used', 1)
      set_held(taker, held_by(taker) + 1)
      if is_node then Dispatch.schedule(taker) else Runs.admit(taker) end
    end
  end
end
