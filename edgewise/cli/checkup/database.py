"""Checking SQL."""

import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path

from edgewise.orchestrator.errors import EdgewiseError
from edgewise.orchestrator.settings import default_database_url
from edgewise.orchestrator.state.connection import Connection, without_password
from edgewise.orchestrator.state.layout import Key
from edgewise.orchestrator.store.database import Database, encoding_problem, revision_of
from edgewise.orchestrator.store.tables import REVISION
from edgewise.workers.preflight import Finding, fingerprint, judge_default_database

_START_A_WORKER = "check EDGEWISE_DATABASE_URL, and start `edgewise worker`, which sets the database up"


def connect(url: str, stack: ExitStack) -> Generator[Finding, None, Database | None]:
    """Returns the database if it has this release's tables. `stack` closes it."""
    try:
        database = Database(url, read_only=True)
        stack.callback(database.close)
        if database.file and (obstacle := _unwritable(database.file)):
            fix = "let this user write there, or change EDGEWISE_DATABASE_URL"
            yield Finding("sql.writable", "problem", f"cannot write to {obstacle}", fix)
        if database.file and not os.path.exists(database.file):
            yield Finding("sql.reachable", "warning", f"there is no file {database.file} yet", _START_A_WORKER)
            return None
        with database.transaction() as connection:
            revision, wrong_encoding = revision_of(connection), encoding_problem(connection)
    except EdgewiseError as error:
        yield Finding("sql.reachable", "problem", str(error), "start the database, or correct EDGEWISE_DATABASE_URL")
        return None
    yield Finding("sql.reachable", "ok", f"{without_password(url)} answers")
    if wrong_encoding:
        yield Finding("sql.encoding", "problem", *wrong_encoding.split("; "))
    if revision == REVISION:
        yield Finding("sql.revision", "ok", f"the tables are at revision {revision}")
        return database
    if revision and revision > REVISION:
        message = f"the tables are at revision {revision}, from a newer release"
        yield Finding("sql.revision", "problem", message, "upgrade Edgewise here")
    else:
        yield Finding("sql.revision", "warning", f"the tables are not at revision {REVISION} yet", _START_A_WORKER)
    return None


def _unwritable(file: Path) -> Path | None:
    """SQLite writes beside the file too, and missing folders are created."""
    folder = next(each for each in file.absolute().parents if os.path.exists(each))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        return folder
    return file if os.path.exists(file) and not os.access(file, os.W_OK) else None


def shared(connection: Connection, url: str, database: Database | None) -> Iterator[Finding]:
    known, first_default = connection.command("MGET", Key.DATABASE, Key.DEFAULT_DATABASE)
    fix = "give clients, servers and workers the same EDGEWISE_DATABASE_URL, with an absolute path for SQLite"
    if url == default_database_url() and (clashes := list(judge_default_database(first_default))):
        yield from clashes
    elif not known:
        yield Finding("sql.shared", "skipped", "no worker has used this Redis yet")
    elif known != fingerprint(url):
        message = "the worker or server that started last has another database URL"
        if database and not database.file:
            yield Finding("sql.shared", "warning", f"{message}, which may be another address of this one", fix)
        else:
            yield Finding("sql.shared", "problem", message, fix)
    elif not database:
        yield Finding("sql.shared", "problem", "workers have this URL, but its tables cannot be read from here", fix)
    elif database.file and not database.file.is_absolute():
        yield Finding("sql.shared", "warning", "a relative path means another file in each folder", fix)
    else:
        yield Finding("sql.shared", "ok", "the worker or server that started last has the same URL")
