"""The node types that a definition may use."""

from functools import cache

from edgewise.nodes.catalog.descriptions import Description, describe
from edgewise.nodes.catalog.own import user_types
from edgewise.nodes.catalog.published import fetch_published
from edgewise.nodes.declaring.types import Declared, builtin_types
from edgewise.orchestrator.planning.behaviour import Catalog
from edgewise.orchestrator.planning.versions import major_of, merged, pin
from edgewise.orchestrator.state.connection import Connection


def declared_types() -> dict[str, list[Declared]]:
    """The majors of each type in this process, the newest first."""
    return _own_catalog() | _builtin_catalog()


def declared_by_pin() -> dict[str, Declared]:
    """A bare name is from a plan of an earlier release, so the oldest major is the likeliest to be meant."""
    types = {}
    for name, majors in declared_types().items():
        types[name] = majors[-1]
        types |= {pin(name, each.version): each for each in majors}
    return types


def find_declared(pinned: str) -> Declared | None:
    """As `declared_by_pin` would, but at once for the usual cases."""
    return user_types.get(pinned) or builtin_types.get(pinned.partition("#")[0]) or declared_by_pin().get(pinned)


def workers_catalog(connection: Connection) -> Catalog:
    return {**fetch_published(connection), **_builtin_catalog()}


def deployment_catalog(connection: Connection) -> Catalog:
    """The workers have the last word, since they run the nodes. This process may know types before any has started."""
    return merged(workers_catalog(connection), _own_catalog())


def descriptions(connection: Connection) -> list[Description]:
    """Of the version of each type that a new node gets."""
    published = {name: versions[0].description for name, versions in fetch_published(connection).items()}
    return [each for _, each in sorted((published | _builtin_descriptions()).items())]


def _own_catalog() -> dict[str, list[Declared]]:
    catalog: dict[str, list[Declared]] = {}
    for declared in sorted(user_types.values(), key=lambda each: -major_of(each.version)):
        catalog.setdefault(declared.name, []).append(declared)
    return catalog


def _builtin_catalog() -> dict[str, list[Declared]]:
    return {name: [each] for name, each in builtin_types.items()}


@cache
def _builtin_descriptions() -> dict[str, Description]:
    return {name: describe(each) for name, each in builtin_types.items()}
