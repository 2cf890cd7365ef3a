"""Exporting a workflow as a TypeScript project for another provider."""

from edgewise.export.project import Project, export

__all__ = ["Project", "export"]
