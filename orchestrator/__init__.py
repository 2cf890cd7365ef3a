"""What a workflow is and how a run advances: definitions, plans, state in Redis, and the SQL store."""
