"""Writing a definition in Python."""

from edgewise.building.workflow import Workflow

__all__ = ["Workflow"]
