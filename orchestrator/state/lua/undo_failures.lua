-- Compensations that have failed for good, in a run or in a child that it waited for. None may go unnoticed.
local UndoFailures = ...
local State = require('state')

local MAX_LISTED = 10

local function listed(run)
  return cjson.decode(State.get(run, 'undoFailures') or '[]')
end

local function add(run, failures, count)
  local all = listed(run)
  for _, failure in ipairs(failures) do
    if #all < MAX_LISTED then all[#all + 1] = failure end
  end
  State.put(run, 'undoFailures', cjson.encode(all))
  State.add(run, 'undoFailureCount', count)
end

function UndoFailures.exist(run)
  return State.get(run, 'undoFailures')
end

function UndoFailures.note(run, error_json, undone_node)
  local error = cjson.decode(error_json)
  error.compensates = cjson.decode(undone_node.spec.id)
  add(run, { error }, 1)
end

function UndoFailures.adopt(run, child)
  add(run, listed(child), State.get(child, 'undoFailureCount'))
end

-- The error with the failures listed in it, which keeps any `catch` from being entered.
function UndoFailures.listed_in(run, error_json)
  local error = cjson.decode(error_json)
  error.compensationErrors = listed(run)
  return cjson.encode(error)
end

local function describe(run)
  local first, count = listed(run)[1], tonumber(State.get(run, 'undoFailureCount'))
  local text = "the compensation of '" .. first.compensates .. "' failed in node '" .. first.nodeId .. "': "
    .. first.message
  if count == 1 then return text end
  return text .. ' (and ' .. (count - 1) .. ' more did)'
end

-- For a run that is ending, whatever else became of it.
function UndoFailures.report(run)
  local cause = State.get(run, 'error')
  local error = { type = 'CompensationFailed', nodeId = listed(run)[1].nodeId, message = describe(run) }
  if cause then
    error = cjson.decode(cause)
    error.message = error.message .. '; ' .. describe(run)
  end
  State.put(run, 'firstError', cause)
  State.put(run, 'error', UndoFailures.listed_in(run, cjson.encode(error)))
  if State.get(run, 'outcome') == 'halted' then
    State.put(run, 'outcome', 'failed')
    State.put(run, 'halted', 0)
  end
end

-- For a run that is to try them again.
function UndoFailures.forget(run)
  if not UndoFailures.exist(run) then return end
  State.put(run, 'error', State.get(run, 'firstError'))
  for _, field in ipairs({ 'undoFailures', 'undoFailureCount', 'firstError' }) do State.put(run, field, false) end
end
