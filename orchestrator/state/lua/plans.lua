-- Reading plans, and how long one stays in Redis.
local Plans = ...
local Key = require('layout').Key

local UNUSED_SECONDS = 3600

-- Plans never change, so their decoded records stay in the library's memory between calls. They take several
-- times the room of their JSON, which is what is counted. A huge one counts for less, or it would empty the cache.
local CACHE_BYTES, MOST_PER_RECORD = 4 * 2 ^ 20, 2 ^ 16
local cache, cached_bytes = {}, 0

-- `name` is a node's index, or 'root'.
function Plans.record(digest, name)
  local plan = cache[digest]
  local record = plan and plan[name]
  if record then return record end
  if cached_bytes >= CACHE_BYTES then cache, cached_bytes = {}, 0 end
  local text = redis.call('HGET', Key.PLAN .. digest, name)
  record = cjson.decode(text)
  cache[digest] = cache[digest] or {}
  cache[digest][name] = record
  cached_bytes = cached_bytes + math.min(#text, MOST_PER_RECORD)
  return record
end

-- Also keeps an unused plan from expiring under a caller that is about to use it.
function Plans.exists(digest)
  local uses = redis.call('HGET', Key.PLAN .. digest, 'uses')
  if uses == '0' then redis.call('EXPIRE', Key.PLAN .. digest, UNUSED_SECONDS) end
  return uses ~= false
end

-- A large plan arrives in parts, and counts as stored once it has `uses`.
function Plans.add_part(digest, is_last)
  if Plans.exists(digest) then return end
  if is_last then redis.call('HSET', Key.PLAN .. digest, 'uses', 0) end
  redis.call('EXPIRE', Key.PLAN .. digest, UNUSED_SECONDS)
end

function Plans.queue_names(digest)
  return cjson.decode(redis.call('HGET', Key.PLAN .. digest, 'queues'))
end

function Plans.hold(digest)
  local key = Key.PLAN .. digest
  if redis.call('HINCRBY', key, 'uses', '1') == 1 then redis.call('PERSIST', key) end
end

function Plans.release(digest)
  local key = Key.PLAN .. digest
  if redis.call('HINCRBY', key, 'uses', '-1') == 0 then redis.call('EXPIRE', key, UNUSED_SECONDS) end
end
