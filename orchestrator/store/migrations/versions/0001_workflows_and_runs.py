"""Workflows, and runs with their definitions and events."""

from alembic import op
from sqlalchemy import Boolean, Column, Integer, String, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "edgewise_workflows",
        Column("name", String(255), primary_key=True),
        Column("version", Integer, nullable=False),
        Column("deleted", Boolean, nullable=False),
        Column("summary", Text, nullable=False),
    )
    op.create_table(
        "edgewise_versions",
        Column("name", String(255), primary_key=True),
        Column("version", Integer, primary_key=True, autoincrement=False),
        Column("saved_at", String(32), nullable=False),
        Column("ir", Text, nullable=False),
    )
    op.create_table(
        "edgewise_definitions",
        Column("digest", String(32), primary_key=True),
        Column("used_at", String(32), nullable=False),
        Column("ir", Text, nullable=False),
        Column("plan", Text, nullable=False),
    )
    op.create_table(
        "edgewise_runs",
        Column("id", String(32), primary_key=True),
        Column("workflow", String(255), nullable=False),
        Column("status", String(16), nullable=False),
        Column("digest", String(32), nullable=False),
        Column("finished_at", String(32), nullable=False),
        Column("summary", Text, nullable=False),
        Column("seq", Integer, nullable=False),
        Column("snapshot", Text, nullable=False),
        Column("state", Text),
    )
    op.create_index("edgewise_runs_by_workflow", "edgewise_runs", ["workflow", "id"])
    op.create_index("edgewise_runs_by_status", "edgewise_runs", ["status", "id"])
    op.create_index("edgewise_runs_by_both", "edgewise_runs", ["workflow", "status", "id"])
    op.create_table(
        "edgewise_events",
        Column("run_id", String(32), primary_key=True),
        Column("last_seq", Integer, primary_key=True, autoincrement=False),
        Column("lines", Text, nullable=False),
    )
