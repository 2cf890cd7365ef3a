"""The node types that a definition may use."""

from functools import cache

from edgewise.nodes.catalog.descriptions import Description, describe
from edgewise.nodes.catalog.own import user_types
from edgewise.nodes.catalog.published import fetch_published
from edgewise.nodes.declaring.types import Declared, builtin_types
from edgewise.orchestrator.planning.behaviour import Catalog
from edgewise.orchestrator.state.connection import Connection


def declared_types() -> dict[str, Declared]:
    return user_types | builtin_types


def workers_catalog(connection: Connection) -> Catalog:
    return {**fetch_published(connection), **builtin_types}


def deployment_catalog(connection: Connection) -> Catalog:
    """The workers have the last word, since they run the nodes. This process may know types before any has started."""
    return {**user_types, **workers_catalog(connection)}


def descriptions(connection: Connection) -> list[Description]:
    published = {name: each.description for name, each in fetch_published(connection).items()}
    return [each for _, each in sorted((published | _builtin_descriptions()).items())]


@cache
def _builtin_descriptions() -> dict[str, Description]:
    return {name: describe(each) for name, each in builtin_types.items()}
