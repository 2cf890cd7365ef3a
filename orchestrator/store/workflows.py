"""Saved workflows in SQL."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import cast

from sqlalchemy import Connection, delete, insert, select, update

from edgewise.orchestrator.definitions import ir
from edgewise.orchestrator.definitions.triggers import HttpTrigger
from edgewise.orchestrator.errors import Fault, InvalidWorkflow
from edgewise.orchestrator.store.database import Database, as_stored
from edgewise.orchestrator.store.tables import versions, workflows
from edgewise.orchestrator.views import VersionSummary, WorkflowSummary, WorkflowTrigger


class WorkflowStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(
        self, name: str, workflow: ir.Workflow, triggers: list[WorkflowTrigger]
    ) -> tuple[ir.Workflow, WorkflowSummary]:
        """Stores the next version, and returns it with its metadata brought up to date."""
        with self._database.exclusive_transaction() as connection:
            _refuse_clashes(connection, name, triggers)
            head, now = connection.execute(select(workflows).where(workflows.c.name == name)).first(), datetime.now(UTC)
            summary = WorkflowSummary(
                name=name,
                version=head.version + 1 if head else 1,
                kind=workflow.kind,
                description=workflow.metadata.description,
                created_at=WorkflowSummary.model_validate_json(head.summary).created_at
                if head and not head.deleted
                else now,
                updated_at=now,
                triggers=triggers,
            )
            stamp = {
                "version": summary.version,
                "created_at": as_stored(summary.created_at),
                "updated_at": as_stored(now),
            }
            saved = workflow.model_copy(update={"metadata": workflow.metadata.model_copy(update=stamp)})
            row = {"name": name, "version": summary.version}
            change = update(workflows).where(workflows.c.name == name) if head else insert(workflows)
            connection.execute(change.values(**row, deleted=False, summary=summary.model_dump_json(by_alias=True)))
            connection.execute(insert(versions).values(**row, saved_at=as_stored(now), ir=saved.to_json()))
        return saved, summary

    def delete(self, name: str) -> int | None:
        """Returns the last version that it had, or None if there is no such workflow."""
        with self._database.exclusive_transaction() as connection:
            connection.execute(delete(versions).where(versions.c.name == name))
            mark = (
                update(workflows).where(workflows.c.name == name, ~workflows.c.deleted).values(deleted=True, summary="")
            )
            return cast(int | None, connection.scalar(mark.returning(workflows.c.version)))

    def summaries(self) -> list[WorkflowSummary]:
        with self._database.transaction() as connection:
            return _summaries(connection)

    def ir(self, name: str, version: int | None = None) -> str | None:
        query = select(versions.c.ir).where(versions.c.name == name).order_by(versions.c.version.desc()).limit(1)
        with self._database.transaction() as connection:
            return cast(
                str | None, connection.scalar(query if version is None else query.where(versions.c.version == version))
            )

    def versions(self, name: str) -> list[VersionSummary]:
        query = select(versions.c.version, versions.c.saved_at).where(versions.c.name == name)
        with self._database.transaction() as connection:
            rows = connection.execute(query.order_by(versions.c.version.desc()))
            return [VersionSummary(version=row.version, saved_at=row.saved_at) for row in rows]


def _summaries(connection: Connection) -> list[WorkflowSummary]:
    query = select(workflows.c.summary).where(~workflows.c.deleted).order_by(workflows.c.name)
    return [WorkflowSummary.model_validate_json(summary) for summary in connection.scalars(query)]


def _refuse_clashes(connection: Connection, name: str, triggers: Sequence[WorkflowTrigger]) -> None:
    hooks = [(each.node_id, each.trigger) for each in triggers if isinstance(each.trigger, HttpTrigger)]
    others = [workflow for workflow in _summaries(connection) if workflow.name != name] if hooks else []
    taken = [(other.name, each.trigger) for other in others for each in other.triggers]
    faults = []
    for node_id, hook in hooks:
        if owner := next(
            (owner for owner, each in taken if isinstance(each, HttpTrigger) and each.overlaps(hook)), None
        ):
            message = f"the webhook path {hook.path!r} is in use by workflow {owner!r}"
            faults.append(
                Fault(code="path_in_use", path="nodes" if node_id else "trigger.path", message=message, node_id=node_id)
            )
        taken.append((name, hook))
    if faults:
        raise InvalidWorkflow(faults)
