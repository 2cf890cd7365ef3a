-- What every entry point shares. Clients repeat a call whose reply was lost, so each must be safe to make twice.

local function begin_call()
  local now, timestamp = read_clock()
  tx = {
    now = now, now_text = string.format('%d', now), timestamp = timestamp, scopes = {}, ready = {}, queues = {}, limited = {}, freed = {},
    agenda = {}, next_step = 1, spent = 0, left_over = false,
  }
end

-- Carries the call's changes through the graph. Returns whether work was left over.
local function propagate()
  Agenda.work()
  while tx.freed[1] do
    Limits.serve(table.remove(tx.freed))
    Agenda.work()
  end
  for run in pairs(tx.limited) do
    Dispatch.unpark(run)
  end
  return tx.left_over
end

local function commit()
  propagate()
  Dispatch.flush()
  for _, scope in pairs(tx.scopes) do
    if not scope.gone then write_scope(scope) end
    if scope.events then publish_events(scope) end
  end
end

-- A full Redis refuses calls that bring in new work, and lets the others through so that it can drain.
local NEW_WORK, PROGRESS, READS = {}, { 'allow-oom' }, { 'no-writes' }

local function query(name, flags, body)
  redis.register_function({
    function_name = LIBRARY .. '_' .. name,
    callback = function(_, args) return body(args) end,
    flags = flags,
  })
end

-- A transition replies { whether work was left over, what `body` returned }.
local function transition(name, flags, body)
  query(name, flags, function(args)
    begin_call()
    local reply = body(args)
    commit()
    local left_over = tx.left_over
    tx = nil
    return { left_over and 1 or 0, reply or false }
  end)
end

transition('advance', PROGRESS, function()
  Agenda.resume()
end)
