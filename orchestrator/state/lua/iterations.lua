-- What is special about an arm that repeats: its progress, and which iteration the container's scope shows.
--
-- It shows the last iteration, or the first one that failed or halted. The container's wait has
--   shown   the slot that is shown          pinned  whether that one failed or halted
--   latest  the slot of the latest good iteration, while another could still hide it. A resume shows that one again.
local Iterations = ...
local Arms = require('arms')
local Resume = require('resume')
local Scopes = require('scopes')
local State = require('state')
local Field = require('layout').Field

Iterations.PROGRESS_FIELDS = { Field.ITERATIONS_DONE, Field.ITERATIONS_TOTAL, Field.ITEM }

function Iterations.is_loop(spec)
  return spec.arms and spec.arms[1] and spec.arms[1].repeats
end

-- `total` is nil if it is not known.
function Iterations.begin(loop, total)
  State.put_for(loop, Field.ITERATIONS_DONE, 0)
  State.put_for(loop, Field.ITERATIONS_TOTAL, total and string.format('%.0f', total) or false)
end

function Iterations.open(scope, item)
  local outer = scope.fields.iteration
  State.put(scope, 'iteration', outer and outer .. ',' .. scope.slot or tostring(scope.slot))
  State.put(scope, Field.ITEM .. scope.owner.index, item)
end

function Iterations.finish(scope)
  local loop, outcome = scope.owner, Scopes.outcome_of(scope)
  local wait = State.wait_of(loop)
  if outcome == 'succeeded' or outcome == 'halted' then
    State.add(loop.scope, Field.ITERATIONS_DONE .. loop.index, 1)
  end
  if wait.pinned then return end
  wait.pinned = outcome == 'failed' or outcome == 'halted'
  if wait.pinned or scope.slot >= (wait.shown or 0) then wait.shown = scope.slot end
end

function Iterations.is_shown(scope)
  return State.wait_of(scope.owner).shown == scope.slot
end

-- For an iteration that has ended. Returns whether a resume may need it.
function Iterations.remember_if_latest(scope)
  local wait = State.wait_of(scope.owner)
  if Scopes.outcome_of(scope) ~= 'succeeded' or scope.slot < (wait.latest or 0) then return false end
  if wait.latest then Resume.free_arm(scope.owner, wait.latest) end
  local may_be_hidden = wait.children > 1 or next(wait.unfinished) ~= nil
  wait.latest = may_be_hidden and scope.slot or nil
  return may_be_hidden
end

function Iterations.resume(loop)
  local wait = State.wait_of(loop)
  wait.pinned, wait.shown = nil, wait.latest
  if wait.latest then Arms.show_again(loop, wait.latest) end
end
