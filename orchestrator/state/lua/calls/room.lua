-- Entry points for a Redis that has reached its maxmemory.
local Clock = require('clock')
local Entry = require('entry')
local Key, Limit = require('layout').Key, require('layout').Limit

local NEW_WORK, PROGRESS = Entry.NEW_WORK, Entry.PROGRESS
local CREATION_MS = 10000 -- A child that does not exist this long after it got its pass never will.
local UNASKED_SECONDS = 3600

-- A full Redis refuses this call, which is all that it is for.
Entry.query('check_room', NEW_WORK, function() return 1 end)

-- A command that a full Redis would refuse, and without which it could not drain.
Entry.query('write_anyway', PROGRESS, function(...) return redis.call(...) end)

local function is_spent(child_id, given_at, now)
  if redis.call('ZSCORE', Key.RUNS, child_id) then return false end
  return redis.call('ZSCORE', Key.FORGOTTEN, child_id) or now - given_at > CREATION_MS
end

-- Returns whether the child may start although Redis is full. It keeps its pass until it has left Redis. Each depth and
-- workflow has its own passes, so that those who hold them never keep out the children that they wait for.
Entry.query('take_pass', PROGRESS, function(parent_id, workflow, child_id)
  local depth = redis.call('HGET', Key.SCOPE .. parent_id, 'depth') or 0
  local key, now = Key.PASSES .. depth .. ':' .. workflow, Clock.now()
  local passes = redis.call('HGETALL', key)
  for position = 1, #passes, 2 do
    if is_spent(passes[position], passes[position + 1], now) then redis.call('HDEL', key, passes[position]) end
  end
  if redis.call('HLEN', key) < Limit.PASSES then redis.call('HSET', key, child_id, now) end
  redis.call('EXPIRE', key, UNASKED_SECONDS)
  return redis.call('HEXISTS', key, child_id)
end)
