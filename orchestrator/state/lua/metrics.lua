-- Counting for /metrics. Counts gather in the library's memory and the upkeep adds them to Redis, so that a transition
-- pays next to nothing for them. A crash of Redis loses the last second's.

local METRICS = PREFIX .. 'metrics'
local BUCKETS_MS = { 1, 5, 25, 100, 500, 2500, 10000, 60000, 600000, 3600000 }
local counts = {} -- name -> label -> count

local function count(name, label, amount)
  local labels = counts[name]
  if not labels then
    labels = {}
    counts[name] = labels
  end
  labels[label] = (labels[label] or 0) + amount
end

local function count_duration(node, milliseconds)
  local bucket = 1
  while BUCKETS_MS[bucket] and milliseconds > BUCKETS_MS[bucket] do bucket = bucket + 1 end
  count(bucket, node.spec.type, 1)
  count('time', node.spec.type, math.max(milliseconds, 0))
end

local function store_counts()
  for name, labels in pairs(counts) do
    local prefix = type(name) == 'number' and 'bucket' .. name or name
    for label, amount in pairs(labels) do redis.call('HINCRBY', METRICS, prefix .. ' ' .. label, amount) end
  end
  counts = {}
end
