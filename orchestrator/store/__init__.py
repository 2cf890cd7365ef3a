"""The SQL store: versions of workflows, and runs that have ended."""
