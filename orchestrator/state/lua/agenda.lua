-- Work that can grow with the graph, done in bounded steps so that Redis stays responsive.
--
-- A step is { name, scope id, cursor, ... }. It keeps its scope open until it is done. What one call has no budget
-- for goes on a list in Redis, which every worker's upkeep works off, and a client that is waiting for it.

local BUDGET = 200 -- Nodes and edges that one call visits.

Agenda.steps = {} -- name -> function(scope, cursor, ...), which returns the next cursor, or nil when it is done.

function Agenda.add(name, scope, cursor, first, second)
  add(scope, 'open', 1)
  append(tx.agenda, { name, scope.id, cursor, first, second })
end

function Agenda.has_budget()
  tx.spent = tx.spent + 1
  return tx.spent <= BUDGET
end

function Agenda.work()
  local agenda = tx.agenda
  while agenda[tx.next_step] do
    local step = agenda[tx.next_step]
    local scope = find_scope(step[2])
    step[3] = Agenda.steps[step[1]](scope, step[3], step[4], step[5])
    if step[3] then
      redis.call('RPUSH', AGENDA, cjson.encode(step))
      tx.left_over = true
    else
      Scopes.count_down(scope)
    end
    tx.next_step = tx.next_step + 1
  end
end

-- Takes up work that earlier calls left over.
function Agenda.resume()
  while Agenda.has_budget() do
    local step = redis.call('LPOP', AGENDA)
    if not step then return end
    append(tx.agenda, cjson.decode(step))
    Agenda.work()
  end
  tx.left_over = true
end
