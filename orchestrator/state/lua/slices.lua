-- Choosing the next node for a task that has time left, which spares that node a Celery message.
local Slices = ...
local Call = require('call')
local Limits = require('limits')
local Queues = require('queues')
local Scopes = require('scopes')
local Key = require('layout').Key

-- Which kinds of node were quick the last time, by the profile (lane and node types) of the worker that ran them. A
-- kind holds its major, so a task is never offered one that its worker lacks. Forgetting this costs one message for
-- each kind, and no turn.
local KINDS_REMEMBERED = 100000
local was_quick, kind_count = {}, 0

function Slices.note_speed(node, profile, is_quick)
  local key = profile .. node.spec.kind
  if was_quick[key] == nil then
    if kind_count >= KINDS_REMEMBERED then was_quick, kind_count = {}, 0 end
    kind_count = kind_count + 1
  end
  was_quick[key] = is_quick
end

local function fits(node, task, profile)
  if node.state ~= 'queued' or not Scopes.allows_start(node) then return false end
  local spec = node.spec
  local needs_only_keys = Limits.needs_keys(node) and was_quick[profile .. spec.kind] ~= nil
  if spec.light or needs_only_keys then
    return task.queue == spec.queues.process or task.queue == spec.queues.async
  end
  return spec.timeout == task.timeout and Queues.of(node) == task.queue and was_quick[profile .. spec.kind]
end

-- One that this call made ready, or else the first in the task's queue.
function Slices.next_for(task, profile)
  for _, node in ipairs(Call.ready) do
    if fits(node, task, profile) then return node end
  end
  local ref, score = unpack(redis.call('ZPOPMIN', Key.READY .. task.queue))
  local node = ref and Queues.serve(task.queue, ref, score, task.node.scope.run)
  if not node or fits(node, task, profile) then return node end
  redis.call('ZADD', Key.READY .. task.queue, score, ref)
end
