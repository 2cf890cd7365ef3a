"""Builds Studio's bundle into the package. Without Node the package is built without it, and its page says so."""

import shutil
import subprocess
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class StudioBundle(BuildHookInterface):
    def initialize(self, version, build_data):
        if not Path(self.root, "edgewise/orchestrator").is_dir():  # The package would build, and then not import.
            self.app.abort("This copy has lost the symbolic links in edgewise/. Use: git clone -c core.symlinks=true")
        if not (npm := shutil.which("npm")):
            self.app.display_warning("Studio was not built, because Node is not installed.")
            return
        # Vite is a dev dependency, which NODE_ENV=production would leave out.
        install = ["install", "--include=dev", "--no-package-lock", "--no-audit", "--no-fund"]
        try:
            for arguments in (install, ["run", "build"]):
                subprocess.run([npm, *arguments], cwd=Path(self.root, "studio"), check=True)
        except subprocess.CalledProcessError as error:  # Such as a Node that is too old.
            self.app.display_warning(f"Studio was not built: {error}")
