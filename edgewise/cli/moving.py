"""`edgewise use-database`: moving a deployment to another database."""

import click

from edgewise.cli.deployment import connect
from edgewise.cli.output import say


@click.command("use-database")
@click.confirmation_option(prompt="Workers, servers and clients with any other database will be refused. Go on?")
def use_database() -> None:
    """Make the database that EDGEWISE_DATABASE_URL names the deployment's own.

    It copies nothing: saved workflows and ended runs that are not in this database are no longer found.
    """
    from edgewise.orchestrator.state.connection import without_password

    client = connect()
    client._engine.store.adopt()
    say(f"this deployment's database is now {without_password(client.deployment.database_url)}")
