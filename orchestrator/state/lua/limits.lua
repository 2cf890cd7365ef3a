-- Concurrency and rate limits that hold across runs and workers.
--
-- A limit has slots, and a line of those that wait for one. A taker, which is a node or a run, takes its slots in the
-- plan's order before it is queued. It keeps a concurrency slot until its attempt ends. A rate slot comes back by a
-- timer, one period after the start that used it, so no window of that length has more starts than there are slots.
local Limits = ...
local Call = require('call')
local Dispatch = require('dispatch')
local Lists = require('lists')
local Queues = require('queues')
local Runs = require('runs')
local State = require('state')
local Timers = require('timers')
local Field, Key = require('layout').Field, require('layout').Key

local function is_node(taker)
  return taker.spec ~= nil
end

local function limits_of(taker)
  if is_node(taker) then return taker.spec.limits end
  return taker.arm.limits
end

local function name_of(taker)
  return taker.ref or taker.id
end

local function find_taker(name)
  if string.find(name, '/', 1, true) then return State.find_node(name) end
  return State.find_scope(name)
end

-- The scope and the field that hold something about the taker.
local function place_of(taker, name)
  if is_node(taker) then return taker.scope, name .. taker.index end
  return taker, name .. '0'
end

-- `keys` is JSON: those of the taker's limits, once their expressions are filled in.
function Limits.set_keys(taker, keys)
  local scope, field = place_of(taker, Field.LIMIT_KEYS)
  State.put(scope, field, keys)
end

local function key_of(taker, position)
  return limits_of(taker)[position].key or cjson.decode(State.get(place_of(taker, Field.LIMIT_KEYS)))[position]
end

local function slots_held(taker)
  return tonumber((State.get(place_of(taker, Field.SLOTS_HELD)))) or 0
end

local function set_slots_held(taker, count)
  local scope, field = place_of(taker, Field.SLOTS_HELD)
  State.put(scope, field, count > 0 and count)
end

local function slots_used(key)
  return tonumber(redis.call('HGET', Key.LIMIT .. key, 'used')) or 0
end

function Limits.give_back(key)
  redis.call('HINCRBY', Key.LIMIT .. key, 'used', -1)
  Lists.append(Call.freed_limits, key)
end

-- A key with an expression needs a worker to fill it in, before the node can line up.
function Limits.needs_keys(node)
  return node.spec.keyed and not State.get_for(node, Field.LIMIT_KEYS)
end

local function line_up(taker, key)
  local run = is_node(taker) and taker.scope.run or taker
  local ticket = redis.call('HINCRBY', Key.LIMIT .. key, 'tickets', 1)
  redis.call('ZADD', Key.LINE .. key, ticket - (run.fields.priority or 0) * Queues.LEVEL, name_of(taker))
end

-- Returns whether the taker has all of its slots. If not, it is in a line.
function Limits.acquire(taker)
  local limits = limits_of(taker)
  for position = slots_held(taker) + 1, #limits do
    local key = key_of(taker, position)
    if slots_used(key) >= limits[position].limit or redis.call('EXISTS', Key.LINE .. key) == 1 then
      line_up(taker, key)
      return false
    end
    redis.call('HINCRBY', Key.LIMIT .. key, 'used', 1)
    set_slots_held(taker, position)
  end
  return true
end

-- Whether a child run with these limits could never start, because the runs that would wait for it hold every slot.
function Limits.is_held_above(run, limits, keys)
  if not limits or limits[1].period then return false end
  local key, holders = limits[1].key or cjson.decode(keys)[1], 0
  while run do
    if slots_held(run) > 0 and key_of(run, 1) == key then holders = holders + 1 end
    local waiter = Runs.waiter_of(run)
    run = waiter and waiter.scope.run
  end
  return holders >= limits[1].limit
end

-- The taker starts, and so uses up its rate slot, which is always the last.
function Limits.start(taker)
  local limits = limits_of(taker)
  local period = limits[#limits].period
  if not period or slots_held(taker) < #limits then return end
  Timers.set(Timers.rate_slot(key_of(taker, #limits), name_of(taker) .. Call.timestamp), Call.now + period)
  set_slots_held(taker, #limits - 1)
end

-- Gives back what the taker holds, and takes it out of any line.
function Limits.release(taker)
  if is_node(taker) and Limits.needs_keys(taker) then return end
  local held = slots_held(taker)
  for position = 1, held do Limits.give_back(key_of(taker, position)) end
  set_slots_held(taker, 0)
  if held == #limits_of(taker) then return end
  local next_key = key_of(taker, held + 1)
  if redis.call('ZREM', Key.LINE .. next_key, name_of(taker)) == 1 then Lists.append(Call.freed_limits, next_key) end
end

-- Hands a limit's free slots to the front of its line.
function Limits.serve(key)
  local used = slots_used(key)
  while true do
    local name = redis.call('ZRANGE', Key.LINE .. key, 0, 0)[1]
    if not name then break end
    local taker = find_taker(name)
    if taker and used >= limits_of(taker)[slots_held(taker) + 1].limit then return end
    redis.call('ZREM', Key.LINE .. key, name)
    if taker then
      used = redis.call('HINCRBY', Key.LIMIT .. key, 'used', 1)
      set_slots_held(taker, slots_held(taker) + 1)
      if is_node(taker) then Dispatch.schedule(taker) else Runs.admit(taker) end
    end
  end
  if used == 0 then redis.call('DEL', Key.LIMIT .. key) end
end
