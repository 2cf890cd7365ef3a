"""Sandboxes for users' JavaScript, TypeScript and Python. `nodes.code` has their interface."""
