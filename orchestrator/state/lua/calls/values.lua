-- Entry points around the writing of a large value. Until a run holds it, it is listed with a time to delete it at.
local Clock = require('clock')
local Entry = require('entry')
local Lists = require('lists')
local Values = require('values')
local Key = require('layout').Key

local PROGRESS = Entry.PROGRESS
local BATCH = 100
local RETRY_MS = 60000

local function is_held(name)
  return (tonumber(redis.call('HGET', Key.VALUE .. name, 'runs')) or 0) > 0
end

local function delete_in(name, milliseconds)
  if not is_held(name) then redis.call('ZADD', Key.UNHELD, Clock.now() + milliseconds, name) end
end

-- Comes before each write, so that what a crashed writer leaves is deleted.
Entry.query('reserve_value', PROGRESS, delete_in)

-- Only for a full Redis, which refuses a plain HSET. A run must be able to go on, or it would never drain.
Entry.query('write_piece', PROGRESS, function(name, number, piece)
  redis.call('HSET', Key.VALUE .. name, number, piece)
end)

-- Returns the name to use: another, if the same content was stored meanwhile. Returns nothing if a piece was lost.
Entry.query('seal_value', PROGRESS, function(name, digest, piece_count, milliseconds)
  local twin = redis.call('HGET', Key.DIGESTS, digest)
  if twin then
    if twin ~= name then delete_in(name, 0) end
    return twin
  end
  if redis.call('HLEN', Key.VALUE .. name) ~= tonumber(piece_count) then return false end
  if not redis.call('ZSCORE', Key.UNHELD, name) then return false end
  redis.call('HSET', Key.VALUE .. name, 'runs', 0, 'digest', digest)
  redis.call('HSET', Key.DIGESTS, digest, name)
  delete_in(name, milliseconds)
  return name
end)

-- Frees values that no run came to hold. Returns those whose objects the caller is to delete, and then to unlist.
Entry.query('take_unheld', PROGRESS, function()
  local objects = {}
  for _, name in ipairs(redis.call('ZRANGE', Key.UNHELD, '-inf', Clock.now(), 'BYSCORE', 'LIMIT', 0, BATCH)) do
    redis.call('ZREM', Key.UNHELD, name)
    if not is_held(name) then
      Values.free(name)
      if Values.is_in_object_store(name) then
        delete_in(name, RETRY_MS)
        Lists.append(objects, name)
      end
    end
  end
  return objects
end)
