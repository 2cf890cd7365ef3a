-- Concurrency and rate limits that hold across runs and workers.
--
-- A limit has slots, and a line of those that wait for one. A taker, which is a node or a run, takes its slots in the
-- plan's order before it is queued. It keeps a concurrency slot until its attempt ends. A rate slot comes back by a
-- timer, one period after the start that used it, so no window of that length has more starts than there are slots.
--
-- A holder lends its concurrency slot to what it waits for, or the two could wait for each other. A loan is a limit of
-- one slot, whose key is "<the limit's key>:<the lender>". A taker that can have neither the loan nor a free slot waits
-- in both lines. A lender ends only after all that it waits for, so no loan outlasts its slot.
local Limits = ...
local Call = require('call')
local Dispatch = require('dispatch')
local Lists = require('lists')
local Queues = require('queues')
local Runs = require('runs')
local Scopes = require('scopes')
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

-- Loans ---------------------------------------------------------------------------------------------------------

-- The key of the loan that the taker has or waits for, or false.
local function loan_of(taker)
  return State.get(place_of(taker, Field.LOAN))
end

local function set_loan(taker, loan)
  local scope, field = place_of(taker, Field.LOAN)
  State.put(scope, field, loan)
end

local function is_loan(key)
  return string.find(key, ':', 1, true) ~= nil
end

-- Where a slot that the taker holds has come from. Only the first can be borrowed.
local function source_of(taker, position)
  return position == 1 and loan_of(taker) or key_of(taker, position)
end

-- The node or run that waits for the taker.
local function above(taker)
  if not is_node(taker) then return Scopes.waiter_of(taker) end
  if taker.scope == taker.scope.run then return taker.scope end
  return Scopes.waiter_of(taker.scope)
end

-- Those that hold a concurrency slot while they wait for the taker, nearest first.
local function holders_above(taker)
  local holders, ancestor = {}, above(taker)
  while ancestor do
    local limits = limits_of(ancestor)
    if limits and not limits[1].period and slots_held(ancestor) > 0 then Lists.append(holders, ancestor) end
    ancestor = above(ancestor)
  end
  return holders
end

local function loan_from(holders, key)
  for _, holder in ipairs(holders) do
    if key_of(holder, 1) == key then return key .. ':' .. name_of(holder) end
  end
  return false
end

-- Lines ---------------------------------------------------------------------------------------------------------

local function run_of(taker)
  return is_node(taker) and taker.scope.run or taker
end

local function line_up(taker, key, loan)
  local ticket = redis.call('HINCRBY', Key.LIMIT .. key, 'tickets', 1)
  local place = ticket - (run_of(taker).fields.priority or 0) * Queues.LEVEL
  redis.call('ZADD', Key.LINE .. key, place, name_of(taker))
  if loan then
    redis.call('ZADD', Key.LINE .. loan, place, name_of(taker))
    set_loan(taker, loan)
  end
  -- A run keeps its rate slot until it starts, and whoever its node waits for may need that slot.
  local run_limits = is_node(taker) and taker.scope.run.arm.limits
  if run_limits and run_limits[#run_limits].period then Runs.ensure_started(taker.scope.run) end
end

-- Only a wait under a slot of another limit can close a circle. `edgewise doctor` looks for circles among these.
local function note_nested_wait(taker, key, loan, holders)
  if not holders[1] or key_of(holders[1], 1) == key then return end
  local held = {}
  for _, holder in ipairs(holders) do held[name_of(holder)] = source_of(holder, 1) end
  local wait = { run = run_of(taker).id, key = key, limit = limits_of(taker)[1].limit, loan = loan, held = held }
  redis.call('HSET', Key.NESTED_WAITS, name_of(taker), cjson.encode(wait))
end

local function leave_line(taker, key)
  if redis.call('ZREM', Key.LINE .. key, name_of(taker)) == 1 then Lists.append(Call.freed_limits, key) end
end

local function leave_lines(taker)
  local position = slots_held(taker) + 1
  leave_line(taker, key_of(taker, position))
  if position > 1 then return end
  if loan_of(taker) then leave_line(taker, loan_of(taker)) end
  set_loan(taker, false)
  redis.call('HDEL', Key.NESTED_WAITS, name_of(taker))
end

-- Taking and giving back ----------------------------------------------------------------------------------------

local function is_free(key, size)
  return slots_used(key) < size and redis.call('EXISTS', Key.LINE .. key) == 0
end

local function take(taker, key)
  redis.call('HINCRBY', Key.LIMIT .. key, 'used', 1)
  set_slots_held(taker, slots_held(taker) + 1)
  if is_loan(key) then set_loan(taker, key) end
end

-- Returns whether the taker has all of its slots. If not, it is in a line.
function Limits.acquire(taker)
  local limits = limits_of(taker)
  for position = slots_held(taker) + 1, #limits do
    local key = key_of(taker, position)
    local holders = limits[position].period and {} or holders_above(taker)
    local loan = loan_from(holders, key)
    if loan and is_free(loan, 1) then -- The loan goes first, since nobody else can use it.
      take(taker, loan)
    elseif is_free(key, limits[position].limit) then
      take(taker, key)
    else
      line_up(taker, key, loan)
      note_nested_wait(taker, key, loan, holders)
      return false
    end
  end
  return true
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
  for position = 1, held do Limits.give_back(source_of(taker, position)) end
  if held < #limits_of(taker) then leave_lines(taker) end
  set_slots_held(taker, 0)
  set_loan(taker, false)
end

local function size_for(taker, key)
  if is_loan(key) then return 1 end
  return limits_of(taker)[slots_held(taker) + 1].limit
end

-- Hands the free slots of a limit or a loan to the front of its line.
function Limits.serve(key)
  while true do
    local name = redis.call('ZRANGE', Key.LINE .. key, 0, 0)[1]
    if not name then break end
    local taker = find_taker(name)
    if taker and slots_used(key) >= size_for(taker, key) then return end
    redis.call('ZREM', Key.LINE .. key, name)
    if taker then
      leave_lines(taker)
      take(taker, key)
      if is_node(taker) then Dispatch.schedule(taker) else Runs.admit(taker) end
    else
      redis.call('HDEL', Key.NESTED_WAITS, name)
    end
  end
  if slots_used(key) == 0 then redis.call('DEL', Key.LIMIT .. key) end
end
