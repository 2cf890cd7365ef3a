"""Alembic runs this on the connection, and in the transaction, that the store hands it."""

from alembic import context

from edgewise.orchestrator.store.tables import VERSION_TABLE, metadata

context.configure(
    connection=context.config.attributes["connection"], target_metadata=metadata, version_table=VERSION_TABLE
)
context.run_migrations()
