-- Runs that a node starts.
local Children = ...
local Limits = require('limits')
local Plans = require('plans')
local Resume = require('resume')
local Runs = require('runs')
local Scopes = require('scopes')
local State = require('state')
local Field = require('layout').Field

local MAX_DEPTH = 16

function Children.ending_signal(child)
  return Scopes.ending_signal(child, '"kind":"child"')
end

local function create(node, order, input, depth)
  local run = node.scope.run
  local child = Runs.create(order.id, order, input, { priority = run.fields.priority, keys = order.keys })
  Runs.admit(child)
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
  if child then
    if child.fields.status == 'succeeded' then return Children.ending_signal(child) end
    if Runs.has_ended(child) then Resume.run(child) end
  else
    if order.plan == '' then return '{"kind":"resumed"}' end -- It has been archived again since the node put it back.
    if order.awaited and Limits.is_held_above(run, Plans.record(order.plan, 'root').limits, order.keys) then
      return '{"kind":"deadlock"}'
    end
    child = create(node, order, input, depth)
  end
  wait.had_child = true
  if not order.awaited then return end
  State.put(child, 'waiter', node.ref)
  wait.children, wait.child = wait.children + 1, order.id
end
