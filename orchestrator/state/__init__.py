"""The state of runs in Redis, and the Lua that changes it."""
