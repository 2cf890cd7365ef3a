"""Builds Studio's bundle into the package. Without Node the package is built without it, and its page says so."""

import shutil
import subprocess
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class StudioBundle(BuildHookInterface):
    def initialize(self, version, build_data):
        if not (npm := shutil.which("npm")):
            self.app.display_warning("Studio is left out, because Node is not installed.")
            return
        try:
            for arguments in (["install", "--no-package-lock", "--no-audit", "--no-fund"], ["run", "build"]):
                subprocess.run([npm, *arguments], cwd=Path(self.root, "studio"), check=True)
        except subprocess.CalledProcessError as error:  # Such as a Node that is too old.
            self.app.display_warning(f"Studio is left out: {error}")
