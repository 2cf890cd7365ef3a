"""The built-in node types. Importing a module declares its types."""

from edgewise.nodes.builtin import data, http, routing, triggers

__all__ = ["data", "http", "routing", "triggers"]
