"""Joining the deployment that the environment names."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from edgewise.client import Client


def connect() -> "Client":
    """A client that is closed when the command ends."""
    from edgewise.client import Client

    return click.get_current_context().with_resource(Client())
