-- Counting for /metrics. Counts gather in the library's memory and the upkeep adds them to Redis, so that a transition
-- pays next to nothing for them. A crash of Redis loses the last second's.
local Metrics = ...
local Key = require('layout').Key

local BUCKETS_MS = { 1, 5, 25, 100, 500, 2500, 10000, 60000, 600000, 3600000 }
Metrics.BUCKETS_MS = BUCKETS_MS

local counts = {} -- name, or a bucket's number -> label -> count

function Metrics.count(name, label, amount)
  local labels = counts[name]
  if not labels then
    labels = {}
    counts[name] = labels
  end
  labels[label] = (labels[label] or 0) + amount
end

function Metrics.count_duration(node, milliseconds)
  local bucket = 1
  while BUCKETS_MS[bucket] and milliseconds > BUCKETS_MS[bucket] do bucket = bucket + 1 end
  Metrics.count(bucket, node.spec.type, 1)
  Metrics.count('time', node.spec.type, math.max(milliseconds, 0))
end

function Metrics.store()
  for name, labels in pairs(counts) do
    local prefix = name
    if type(name) == 'number' then prefix = 'bucket' .. name end
    for label, amount in pairs(labels) do redis.call('HINCRBY', Key.METRICS, prefix .. ' ' .. label, amount) end
  end
  counts = {}
end
