"""Putting recorded data back into a Redis and a database."""

import json
import lzma
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from alembic import command, config
from sqlalchemy import MetaData, create_engine

WRITERS = {"string": "SET", "hash": "HSET", "list": "RPUSH", "set": "SADD", "zset": "ZADD"}


@cache
def cases_of_format_1():
    return json.loads(lzma.decompress(Path(__file__).with_name("redis-1-sql-0001-cases.json.xz").read_bytes()))


def load_redis(send, keys):
    for key, kind, seconds_left, contents in keys:
        if kind == "string":
            contents = [contents]
        if kind == "zset":
            contents = contents[::-1]  # Scores come first.
        send(WRITERS[kind], key, *contents)
        if seconds_left > 0:
            send("EXPIRE", key, seconds_left)


def load_sqlite(path, statements):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA synchronous=OFF")
        database.executescript("\n".join(statements))


def copy_to_postgres(path, url, revision):
    """The rows of a SQLite file, into the tables that the revision makes."""
    source, target, tables = create_engine(f"sqlite:///{path}"), create_engine(url), MetaData()
    with source.connect() as reading, target.begin() as writing:
        settings = config.Config(attributes={"connection": writing})
        settings.set_main_option("script_location", "edgewise.orchestrator.store:migrations")
        command.upgrade(settings, revision)
        tables.reflect(writing)
        for table in tables.sorted_tables:
            writing.execute(table.delete())
            for row in reading.execute(table.select()).mappings():
                writing.execute(table.insert(), dict(row))
    source.dispose()
    target.dispose()
