"""Migrating an earlier release's data shuts its workers out, so a worker first makes sure that it could take over."""

import subprocess
import sys

from edgewise.orchestrator.errors import ConfigurationError, EdgewiseError
from edgewise.orchestrator.state.connection import Connection
from edgewise.orchestrator.state.identity import expectation
from edgewise.orchestrator.state.migration import migrate
from edgewise.workers.options import WorkerOptions
from edgewise.workers.preflight import check_value_store


def upgrade(connection: Connection, options: WorkerOptions) -> None:
    from edgewise.orchestrator.store.database import Database  # Slow to import.

    _check_nodes(options)
    check_value_store()
    Database(options.database_url, expected=expectation(connection)).close()
    migrate(connection)


def _check_nodes(options: WorkerOptions) -> None:
    """In a process of its own, since the supervisor runs no code of a user."""
    command = [sys.executable, "-P", "-m", __name__]
    loading = subprocess.run(command, env=options.environment(), capture_output=True, text=True, errors="replace")
    if loading.returncode:
        raise ConfigurationError(loading.stderr.strip())


def main() -> None:
    from edgewise.nodes.catalog.loading import load_nodes

    options = WorkerOptions.inherited()
    sys.path[:] = dict.fromkeys([*options.import_path, *sys.path])
    try:
        load_nodes(options.nodes)
    except EdgewiseError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
