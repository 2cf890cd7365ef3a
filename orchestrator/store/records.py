"""Reading and writing workflows and ended runs."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, cast

from sqlalchemy import func, select

from edgewise.orchestrator.definitions import ir
from edgewise.orchestrator.store import tables
from edgewise.orchestrator.store.database import Database
from edgewise.orchestrator.views import RunSummary

Row = Mapping[str, Any]


class Store:
    def __init__(self, url: str) -> None:
        self.database = Database(url)

    def save_workflow(self, workflow: ir.Workflow) -> ir.Workflow:
        """Stores the next version under the workflow's name, and returns it with its metadata brought up to date."""
        table, name = tables.workflows, workflow.metadata.name
        history = select(func.max(table.c.version), func.min(table.c.created_at)).where(table.c.name == name)
        while True:  # Until no concurrent save has taken the same version.
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            with self.database.transaction() as connection:
                latest, created_at = connection.execute(history).one()
                stamp = {"version": (latest or 0) + 1, "created_at": created_at or now, "updated_at": now}
                saved = workflow.model_copy(update={"metadata": workflow.metadata.model_copy(update=stamp)})
                row = {"name": name, "version": stamp["version"], "created_at": now, "ir": saved.to_json()}
                if connection.execute(self.database.insert_if_new(table).returning(table.c.version), row).first():
                    return saved

    def latest_ir(self, name: str) -> str | None:
        table = tables.workflows
        with self.database.transaction() as connection:
            query = select(table.c.ir).where(table.c.name == name).order_by(table.c.version.desc()).limit(1)
            return cast(str | None, connection.scalar(query))

    def workflow_names(self) -> Sequence[str]:
        with self.database.transaction() as connection:
            return connection.scalars(select(tables.workflows.c.name).distinct()).all()

    def missing_definitions(self, digests: set[str]) -> set[str]:
        column = tables.definitions.c.digest
        with self.database.transaction() as connection:
            return digests.difference(connection.scalars(select(column).where(column.in_(digests))))

    def archive(self, *, definitions: Sequence[Row] = (), runs: Sequence[Row] = (), events: Sequence[Row] = ()) -> None:
        """Rows that are there already are left alone, so two archivers may store the same run."""
        with self.database.transaction() as connection:
            for table, rows in ((tables.definitions, definitions), (tables.runs, runs), (tables.events, events)):
                if rows:
                    connection.execute(self.database.insert_if_new(table), rows)

    def snapshot(self, run_id: str) -> str | None:
        with self.database.transaction() as connection:
            return cast(str | None, connection.scalar(select(tables.runs.c.snapshot).where(tables.runs.c.id == run_id)))

    def has_run(self, run_id: str) -> bool:
        with self.database.transaction() as connection:
            return connection.scalar(select(tables.runs.c.id).where(tables.runs.c.id == run_id)) is not None

    def summaries(self, status: str | None, workflow: str | None, before: str | None, limit: int) -> list[RunSummary]:
        """Newest first."""
        table = tables.runs
        query = select(table.c.summary).order_by(table.c.id.desc()).limit(limit)
        if status:
            query = query.where(table.c.status == status)
        if workflow:
            query = query.where(table.c.workflow == workflow)
        if before:
            query = query.where(table.c.id < before)
        with self.database.transaction() as connection:
            return [RunSummary.model_validate_json(summary) for summary in connection.scalars(query)]

    def events(self, run_id: str, after: int) -> list[bytes]:
        """Some of the events that directly follow `after`; empty if there are none."""
        table = tables.events
        query = select(table.c.last_seq, table.c.lines).where(table.c.run_id == run_id, table.c.last_seq > after)
        with self.database.transaction() as connection:
            row = connection.execute(query.order_by(table.c.last_seq).limit(1)).first()
        return list(row.lines.encode().split(b"\n")[after - row.last_seq :]) if row else []
