-- Runs that a node starts.
local Children = ...
local Cleanups = require('cleanups')
local Compensations = require('compensations')
local Limits = require('limits')
local Resume = require('resume')
local Runs = require('runs')
local Scopes = require('scopes')
local Seeds = require('seeds')
local State = require('state')
local Waits = require('waits')
local Field = require('layout').Field

local MAX_DEPTH = 16

function Children.ending_signal(child)
  return Scopes.ending_signal(child, '"kind":"child"')
end

function Children.report_end(child, waiter)
  Cleanups.adopt(waiter, child)
  if child.fields.stopped then Compensations.adopt_unfinished(waiter.scope.run, child) end
  Waits.child_ended(waiter, Children.ending_signal(child))
end

local function create(node, order, input, depth)
  local run = node.scope.run
  local child = Runs.create(order.id, order, input, { priority = run.fields.priority, keys = order.keys })
  if order.awaited then
    Seeds.give_to_child(child, node)
    State.put(child, 'compensatesAbove', Runs.may_be_redone(run) and 1)
  else
    Seeds.note_child(node, order.id)
  end
  State.put(child, 'depth', depth)
  State.put(child, 'parentId', run.id)
  State.put_for(node, Field.CHILD, order.id)
  return child
end

-- Starts a child run, or takes up the one that the node had before it was resumed. If there is nothing to wait for,
-- returns the signal that tells the node why.
function Children.start(node, order, input)
  local run, wait = node.scope.run, State.wait_of(node)
  local depth, child = (State.get(run, 'depth') or 0) + 1, State.find_scope(order.id)
  if depth > MAX_DEPTH then return '{"kind":"too_deep"}\t' .. MAX_DEPTH end
  local earlier_id = not order.awaited and Seeds.child_started_by(node)
  if earlier_id then
    State.put_for(node, Field.CHILD, earlier_id)
    return '{"kind":"started_before"}\t"' .. earlier_id .. '"'
  end
  if child then
    if child.fields.status == 'succeeded' then return Children.ending_signal(child) end
    Cleanups.forget(node) -- The child tells of them again when it ends.
    if Runs.has_ended(child) then Resume.run(child, State.get(run, 'afterCleanup')) end
  else
    if order.plan == '' then return '{"kind":"resumed"}' end -- It has been archived again since the node put it back.
    child = create(node, order, input, depth)
  end
  wait.had_child = true
  if order.awaited then
    State.put(child, 'waiter', node.ref)
    wait.children, wait.child = wait.children + 1, order.id
  end
  -- Only now can it borrow from those who wait for it. One that was resumed by itself has lined up without them.
  if State.get(child, 'held') == 'limit' then
    Limits.release(child)
    Runs.admit(child)
  elseif child.is_new then
    Runs.admit(child)
  end
end
