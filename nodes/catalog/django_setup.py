"""Setting Django up as `manage.py` would, for nodes that import its models."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

SETTINGS_VARIABLE = "DJANGO_SETTINGS_MODULE"


def is_set_up() -> bool:
    """True also while it is being set up, since that cannot be entered twice."""
    registry = sys.modules.get("django.apps")
    return bool(registry and registry.apps.loading)


def pending_settings() -> str | None:
    return None if is_set_up() else os.environ.get(SETTINGS_VARIABLE)


def project_folder(node_files: Iterable[Path]) -> Path:
    """Where the nearest `manage.py` is, or else the current folder."""
    here = Path.cwd()
    folders = [here, *(folder for file in node_files for folder in file.parents), *here.parents]
    return next((folder for folder in folders if os.path.isfile(folder / "manage.py")), here)


def set_up() -> None:
    import django

    django.setup()
