-- Everything that a worker needs to run a node: see Assignment in claims.py.
local Assignments = ...
local Inbox = require('inbox')
local Limits = require('limits')
local State = require('state')
local Field = require('layout').Field

-- The values of the active edges, one to a line. For a wide join the worker fetches them itself, if it needs them.
local function inputs_of(node)
  local spec = node.spec
  if spec.wide then return false end
  if spec.degree == 1 then return State.get(node.scope, spec.inputs[1]) end
  local active = {}
  for _, field in ipairs(spec.inputs) do active[#active + 1] = State.get(node.scope, field) or nil end
  return table.concat(active, '\n')
end

-- `source` is a node's index or a field, `levels` scopes up. Level -1 is the run.
local function read(scope, levels, source)
  if levels < 0 then scope = scope.run end
  for _ = 1, levels do scope = scope.owner.scope end
  if source == 'slot' then return tostring(scope.slot) end
  if type(source) == 'string' then return State.get(scope, source) end
  return State.output_of(State.node_at(scope, source))
end

function Assignments.of(node)
  local spec, wait = node.spec, State.wait_of(node)
  local attempt, memo, signals = node.attempts, false, false
  if Limits.needs_keys(node) then attempt = '' end
  if wait then
    memo, signals = State.get_for(node, Field.MEMO), Inbox.first(node)
    wait.taken = #signals
  end
  local reply = { node.ref, spec.id, spec.job, attempt, inputs_of(node), memo, signals }
  for _, source in ipairs(spec.reads) do reply[#reply + 1] = read(node.scope, source[1], source[2]) end
  return reply
end
