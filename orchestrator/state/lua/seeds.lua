-- What idempotency keys are made from. A node's seed is its ref, unless a scope around it has a `seed` of its own.
--
-- Work that was undone must be done again under new keys. So a seed can have a generation, which is then appended to
-- it, and so changes the seeds of everything inside too. A run tells those that wait for it of its generations, since
-- a later child of theirs will have the same seeds.
local Seeds = ...
local Runs = require('runs')
local State = require('state')
local Field = require('layout').Field

local function run_above(run)
  local waiter = Runs.waiter_of(run)
  return waiter and waiter.scope.run
end

local function generation_of(run, seed)
  local field, asked = Field.GENERATION .. seed, run
  while asked and not State.get(asked, field) do asked = run_above(asked) end
  if not asked then return nil end
  if asked ~= run then State.put(run, field, State.get(asked, field)) end -- It may be resumed without them.
  return State.get(run, field)
end

local function current(run, seed)
  local generation = run.fields.hasGenerations and generation_of(run, seed)
  return generation and seed .. '#' .. generation or seed
end

function Seeds.renew(run, seed)
  local generation = (generation_of(run, seed) or 0) + 1
  while run do
    State.put(run, Field.GENERATION .. seed, generation)
    State.put(run, 'hasGenerations', 1)
    run = run_above(run)
  end
end

-- Without its generation. This is what `renew` takes.
function Seeds.first_of(node)
  local scope_seed = node.scope.fields.seed
  return scope_seed and scope_seed .. node.spec.suffix or node.ref
end

function Seeds.of(node)
  return current(node.scope.run, Seeds.first_of(node))
end

function Seeds.first_of_arm(owner, slot)
  return Seeds.of(owner) .. ':' .. slot
end

function Seeds.give_to_arm(scope)
  local seed = current(scope.run, Seeds.first_of_arm(scope.owner, scope.slot))
  State.put(scope, 'seed', seed ~= scope.id and seed)
end

-- So every child that the node awaits, on any attempt, has the same keys.
function Seeds.give_to_child(child, node)
  State.put(child, 'seed', redis.sha1hex(Seeds.of(node)))
  State.put(child, 'hasGenerations', node.scope.run.fields.hasGenerations or false)
end

-- A worker finds the seed of the node that is being undone before the "<".
function Seeds.give_to_compensation(scope, node)
  State.put(scope, 'seed', Seeds.of(node) .. '<')
end
