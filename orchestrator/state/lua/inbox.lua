-- The signals that wait for a suspended node. Whatever wakes it goes through here, so nothing is missed while it runs.
--
-- A signal is a JSON object with a `kind`. If it brings a value, that follows after a tab.
local Inbox = ...
local Values = require('values')
local Key = require('layout').Key

local SIGNALS_PER_RESUME = 256

function Inbox.add(node, signal)
  redis.call('RPUSH', Key.INBOX .. node.ref, signal)
  Values.hold(node.scope.run, signal)
end

-- Those for one resume of the node. They stay until it has dealt with them.
function Inbox.first(node)
  return redis.call('LRANGE', Key.INBOX .. node.ref, 0, SIGNALS_PER_RESUME - 1)
end

function Inbox.drop(node, count)
  local key, run = Key.INBOX .. node.ref, node.scope.run
  if count == 0 then return end
  if not run.fields.bytes then return redis.call('LTRIM', key, count, -1) end
  for _, signal in ipairs(redis.call('LPOP', key, count) or {}) do Values.release(run, signal) end
end

function Inbox.size(node)
  return redis.call('LLEN', Key.INBOX .. node.ref)
end

function Inbox.take_all(node)
  local signals = redis.call('LRANGE', Key.INBOX .. node.ref, 0, -1)
  Inbox.drop(node, #signals)
  return signals
end
