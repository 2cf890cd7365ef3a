-- Undoing what nodes have done, once their run or the `try` arm around them has failed or been canceled.
--
-- When a node with a compensation has acted, or may have, the compensation gets a scope that holds all that it will
-- read, and so outlives the node's own. The run's stack lists these scopes as "<number> <node's ref> <scope's id>".
-- A scope that is about to end badly works off its part of the stack first, one at a time. Meanwhile it has
--   undoCursor  the last entry that it has looked at, or 'done'      undoing  the compensation that is running
local Compensations = ...
local Agenda = require('agenda')
local Arms = require('arms')
local Events = require('events')
local Nodes = require('nodes')
local Reasons = require('reasons')
local Redo = require('redo')
local Resume = require('resume')
local Scopes = require('scopes')
local Seeds = require('seeds')
local State = require('state')
local Values = require('values')
local Field, Key = require('layout').Field, require('layout').Key

local DONE = 'done'
local MAX_REPORTED = 10

local function stack_of(run)
  return Key.COMPENSATIONS .. run.id
end

local function position(number)
  return string.format('%012d', number)
end

-- Noting what was done ------------------------------------------------------------------------------------------

local function create(id, node)
  local run, scope = node.scope.run, State.new_scope(id)
  scope.run, scope.arm, scope.is_compensation = run, node.spec.compensation, true
  Scopes.open(scope, 'null')
  State.put(scope, 'open', 0) -- Until it is needed.
  State.put(scope, 'undoes', node.index)
  State.put(scope, 'undoneSeed', Seeds.first_of(node))
  State.put(scope, 'iteration', node.scope.fields.iteration or false)
  Seeds.give_to_compensation(scope, node)
  Resume.note_resumable(run, id)
  return scope
end

-- `output` is false if the outcome is unknown. Acting again under the same key is one act, which is then the latest.
local function note(node, output)
  local run = node.scope.run
  local id = run.id .. '/undo-' .. redis.sha1hex(Seeds.of(node))
  local scope = State.find_scope(id)
  if scope and not output then return end
  if scope then
    redis.call('ZREM', stack_of(run), State.get(scope, 'entry'))
  else
    scope = create(id, node)
  end
  State.put(scope, 'input', output or 'null')
  for number, source in ipairs(scope.arm.captures) do
    State.put(scope, Field.CAPTURED .. number, State.read(node.scope, source[1], source[2]))
  end
  local entry = position(State.add(run, 'compensations', 1)) .. ' ' .. node.ref .. ' ' .. id
  State.put(scope, 'entry', entry)
  redis.call('ZADD', stack_of(run), 0, entry)
  State.put(run, Field.COMPENSATED .. node.index, false)
end

function Compensations.note_done(node)
  if node.spec.compensation then note(node, State.output_of(node)) end
end

function Compensations.note_unknown(node)
  if node.spec.compensation then note(node, false) end
end

-- For a `try` arm. Nothing that is on the stack so far is its own.
function Compensations.note_start(scope)
  State.put(scope, 'undoAfter', State.get(scope.run, 'compensations'))
end

-- Failures ------------------------------------------------------------------------------------------------------

local function resumes_of(run)
  return tonumber(State.get(run, 'resumed')) or 0
end

local function note_failure(scope)
  local run = scope.run
  local failures = cjson.decode(State.get(run, 'undoFailures') or '[]')
  local error = cjson.decode(State.get(scope, 'error'))
  error.compensates = cjson.decode(State.node_at(run, tonumber(State.get(scope, 'undoes'))).spec.id)
  if #failures < MAX_REPORTED then failures[#failures + 1] = error end
  State.put(run, 'undoFailures', cjson.encode(failures))
  State.add(run, 'undoFailureCount', 1)
  State.put(scope, 'failedAfterResumes', resumes_of(run))
end

local function describe(failure, count)
  local text = "the compensation of '" .. failure.compensates .. "' failed in node '" .. failure.nodeId .. "': "
    .. failure.message
  if count == 1 then return text end
  return text .. ' (and ' .. (count - 1) .. ' more did)'
end

-- For a run that is ending. Whatever else became of it, a compensation that failed must not go unnoticed.
function Compensations.report_failures(run)
  if not run.arm.last_compensation or not State.get(run, 'undoFailures') then return end
  local failures, cause = cjson.decode(State.get(run, 'undoFailures')), State.get(run, 'error')
  local text = describe(failures[1], tonumber(State.get(run, 'undoFailureCount')))
  local error = { type = 'CompensationFailed', nodeId = failures[1].nodeId, message = text }
  if cause then
    error = cjson.decode(cause)
    error.message = error.message .. '; ' .. text
  end
  error.compensationErrors = failures
  State.put(run, 'error', cjson.encode(error))
  if State.get(run, 'outcome') == 'halted' then
    State.put(run, 'outcome', 'failed')
    State.put(run, 'halted', 0)
  end
end

-- Running them --------------------------------------------------------------------------------------------------

local function begin(compensation, waiting)
  State.add(waiting, 'open', 1)
  State.put(waiting, 'undoing', compensation.id)
  State.put(compensation, 'undoneFor', waiting.id)
  Arms.note_open(compensation)
  if State.get(compensation, 'begun') then return Resume.reopen(compensation) end
  State.put(compensation, 'begun', 1)
  State.add(waiting.run, 'undosBegun', 1)
  State.put(compensation, 'open', compensation.arm.size)
  Scopes.enter(compensation)
end

local function next_entry(scope)
  local cursor, after = State.get(scope, 'undoCursor'), State.get(scope, 'undoAfter') or 0
  local from = cursor and '(' .. cursor or '+'
  return redis.call('ZRANGE', stack_of(scope.run), from, '[' .. position(after + 1), 'BYLEX', 'REV', 'LIMIT', 0, 1)[1]
end

-- The compensation of this entry, if it is the scope's to run.
local function own_compensation(scope, entry)
  local ref, id = string.match(entry, '^%d+ (%S+) (%S+)$')
  if string.sub(ref, 1, #scope.id + 1) ~= scope.id .. '/' then return nil end
  local compensation = State.find_scope(id)
  local has_had_its_retries = tonumber(State.get(compensation, 'failedAfterResumes')) == resumes_of(scope.run)
  if has_had_its_retries then return nil end
  if State.get(scope, 'isFinishingUndos') and not State.get(compensation, 'begun') then return nil end
  return compensation
end

-- A failure here fails the whole run, since a `catch` would take the work for undone.
local function end_undoing(scope)
  local run = scope.run
  State.put(scope, 'undoCursor', DONE)
  if State.get(run, 'undoFailures') then
    Scopes.stop(run, 'failed', { error = State.get(scope, 'error'), reason = Reasons.COMPENSATION })
  end
end

function Agenda.steps.undo_next(scope)
  while Agenda.has_budget() do
    local entry = not Scopes.is_forced(scope) and next_entry(scope)
    if not entry then
      end_undoing(scope)
      return true
    end
    State.put(scope, 'undoCursor', entry)
    local compensation = own_compensation(scope, entry)
    if compensation then
      begin(compensation, scope)
      return true
    end
  end
  return false
end

local function note_undone(compensation, waiting)
  local run, entry = waiting.run, State.get(compensation, 'entry')
  local index = tonumber(State.get(compensation, 'undoes'))
  redis.call('ZREM', stack_of(run), entry)
  State.add(run, 'undosBegun', -1)
  Seeds.renew(run, State.get(compensation, 'undoneSeed'))
  Redo.mark(waiting, string.match(entry, ' (%S+) '))
  State.put(run, Field.COMPENSATED .. index, 1)
  Events.emit_for({ scope = compensation, spec = State.node_at(run, index).spec }, 'node.compensated', '')
  redis.call('ZREM', Key.RESUMABLE .. run.id, compensation.id)
  compensation.is_gone = true
  Values.discard(run, compensation.key)
end

function Agenda.steps.end_compensation(waiting, step)
  local compensation = State.find_scope(step.from)
  if not Arms.copy_nodes(compensation, waiting.run, step) then return false end
  redis.call('ZREM', Key.ARMS .. waiting.run.id, compensation.id)
  State.put(waiting, 'undoing', false)
  local outcome = Scopes.outcome_of(compensation)
  if outcome == 'failed' then
    note_failure(compensation)
  elseif outcome ~= 'canceled' then
    note_undone(compensation, waiting)
  end
  return true
end

-- The scope on whose behalf the compensation runs.
function Compensations.waiting_for(compensation)
  return State.find_scope(State.get(compensation, 'undoneFor'))
end

function Compensations.finish(compensation)
  local waiting = Compensations.waiting_for(compensation)
  Agenda.add(waiting, { name = 'end_compensation', from = compensation.id })
  State.add(waiting, 'open', -1)
end

function Compensations.stop_by_force(scope)
  local id = State.get(scope, 'undoing')
  if id then Scopes.stop(State.find_scope(id), 'canceled', { reason = Reasons.CANCEL }, true) end
end

-- The end of a scope --------------------------------------------------------------------------------------------

function Agenda.steps.skip_unused(run, step)
  for index = step.cursor, run.arm.last_compensation do
    step.cursor = index
    if not Agenda.has_budget() then return false end
    local node = State.node_at(run, index)
    if node.state == 'pending' then
      Nodes.move(node, 'skipped')
      Events.emit_for(node, 'node.skipped', '')
    end
  end
  return true
end

local function has_more_to_undo(scope)
  local is_run = scope == scope.run
  if not is_run and not scope.arm.compensates then return false end
  if State.get(scope, 'undoCursor') == DONE then return false end
  return Scopes.has_ended_badly(scope) or State.get(scope, 'isFinishingUndos')
end

-- For a scope that has nothing else open. Returns whether it has work to do before it ends.
function Compensations.keep_open(scope)
  local run = scope.run
  if not run.arm.last_compensation then return false end
  if has_more_to_undo(scope) then
    Agenda.add(scope, { name = 'undo_next' })
  elseif scope ~= run then
    return false
  elseif State.get(run, 'isFinishingUndos') and not run.fields.stopped then
    State.put(run, 'isFinishingUndos', false)
    Resume.reopen(run)
  elseif not State.get(run, 'skippedUnused') then
    State.put(run, 'skippedUnused', 1)
    Agenda.add(run, { name = 'skip_unused', cursor = run.arm.last + 1 })
  else
    return false
  end
  return true
end

-- A compensation that failed or was cut off leaves its node neither done nor undone, so a resumed run finishes those
-- first. Returns whether there are any.
function Compensations.finish_begun(run)
  State.put(run, 'undoFailures', false)
  State.put(run, 'undoFailureCount', false)
  local has_any = (tonumber(State.get(run, 'undosBegun')) or 0) > 0
  State.put(run, 'isFinishingUndos', has_any and 1)
  if has_any then Agenda.add(run, { name = 'undo_next' }) end
  return has_any
end
