"""How much of the user's code the process lane imports before it forks its children.

It imports all of it, which is quickest and takes the least memory. If that leaves something behind, such as a
connection or a thread, nothing can undo it. So the lane starts over in the same process, and imports only the libraries
that the code uses. Each child then imports the rest for itself.
"""

import atexit
import gc
import importlib
import itertools
import logging
import os
import pickle
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NoReturn

from edgewise.workers.coexisting import TheirApp
from edgewise.workers.environment import environment_restored
from edgewise.workers.leftovers import Leftovers
from edgewise.workers.options import WorkerOptions
from edgewise.workers.processes import Parent, kill_group, kill_others
from edgewise.workers.project import Project, load_project

log = logging.getLogger("edgewise.worker")
_VARIABLE = "_EDGEWISE_FINDINGS"
_RETRY_SECONDS = 1.0


@dataclass(frozen=True)
class _Findings:
    """What the lane learned before it started over."""

    project: Project
    libraries: list[str]
    environment: dict[str, str]
    """As the user's code left it, which may have set variables that a library reads as it is imported."""


class Sharing:
    def __init__(self, options: WorkerOptions, parent: Parent, their_app: TheirApp) -> None:
        self._sources, self._parent, self._their_app = options.nodes, parent, their_app
        self._findings = _inherited_findings()
        self._folder, self._environment = os.getcwd(), options.environment()
        self._leftovers = Leftovers()

    def load_in_lane(self) -> Project:
        if self._findings:
            self._import_libraries(self._findings)
            return self._findings.project
        before = set(sys.modules)
        project = load_project(self._sources, self._their_app)
        if project.uses_django:
            from edgewise.workers.django_connections import close_before_forking

            close_before_forking()
        if leftover := self._leftovers.find():
            log.info("importing the nodes left %s behind, so each process imports them for itself", leftover)
            # Django's apps, and libraries made for it, cannot be imported before the project's settings.
            libraries = [] if project.uses_django else _libraries_since(before)
            self._start_over(_Findings(project, libraries, dict(os.environ)))
        return project

    def load_in_child(self) -> None:
        if not self._findings:
            return
        try:
            load_project(self._sources, self._their_app)
        except Exception as error:  # It worked before, so a server that it connects to may be away.
            log.error("%s; another process will try again", error)
            time.sleep(_RETRY_SECONDS)
            kill_group(os.getpid())
        gc.freeze()

    def _import_libraries(self, findings: _Findings) -> None:
        """Keeps those that come before the first which cannot be shared, since later ones may import it."""
        with environment_restored():
            os.environ.update(findings.environment)
            for start, names in _by_package(findings.libraries):
                if not self._can_share(names):
                    self._start_over(replace(findings, libraries=findings.libraries[:start]))

    def _can_share(self, names: list[str]) -> bool:
        try:
            for name in names:
                importlib.import_module(name)
        except (Exception, SystemExit):
            return False
        is_clean = not self._leftovers.find()
        gc.freeze()  # So that the next look is only at what is new.
        return is_clean

    def _start_over(self, findings: _Findings) -> NoReturn:
        kill_others(os.getpid())
        atexit._run_exitfuncs()  # For the user's code, the program ends here.
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        for descriptor in self._leftovers.descriptors():
            with suppress(OSError):
                os.set_inheritable(descriptor, False)
        self._parent.keep_across_exec()
        os.chdir(self._folder)
        with tempfile.TemporaryFile() as file:
            pickle.dump(findings, file)
            file.seek(0)
            os.set_inheritable(file.fileno(), True)
            os.execve(sys.executable, sys.orig_argv, {**self._environment, _VARIABLE: str(file.fileno())})


def _inherited_findings() -> _Findings | None:
    if _VARIABLE not in os.environ:
        return None
    with open(int(os.environ.pop(_VARIABLE)), "rb") as file:
        findings: _Findings = pickle.load(file)
    return findings


def _libraries_since(before: set[str]) -> list[str]:
    """In the order in which their imports ended, so each comes after those that it needs."""
    folders = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
    libraries = []
    for name, module in list(sys.modules.items()):
        if name in before:
            continue
        with suppress(AttributeError):
            spec = object.__getattribute__(module, "__spec__")  # A plain look would make a lazy module load.
            if spec.name == name and spec.origin.startswith(folders):
                libraries.append(name)
    return libraries


def _by_package(libraries: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Neighbours of one package, and where they start. A look after each of thousands of modules would be slow."""
    start = 0
    for _, neighbours in itertools.groupby(libraries, lambda name: name.partition(".")[0]):
        names = list(neighbours)
        yield start, names
        start += len(names)
