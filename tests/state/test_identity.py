"""One deployment has one database."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import inspect

from edgewise import Client, ConfigurationError
from edgewise.orchestrator.store.database import Database
from tests.support.graphs import flow, n

SAVED = flow(n("a", "set", value=1), name="saved")


def refused():
    return pytest.raises(ConfigurationError, match="EDGEWISE_DATABASE_URL")


def sqlite_url(path):
    return f"sqlite:///{path}"


def test_a_client_with_another_database_may_start_runs_and_is_refused_sql(real_stepper, redis_server, tmp_path):
    real_stepper.client.save(SAVED)
    with Client(redis_server.url, sqlite_url(tmp_path / "stray" / "db")) as stray:
        run = stray.enqueue("saved")
        real_stepper.run_all()
        assert run.wait(0).output == 1
        real_stepper.archive()
        for action in (run.snapshot, stray.list, lambda: stray.save(SAVED)):
            with refused():
                action()
    assert not (tmp_path / "stray").exists()


def test_an_empty_postgresql_is_refused_before_it_gets_tables(real_stepper, redis_server, postgres):
    real_stepper.client.save(SAVED)
    url = postgres.new_database()
    with Client(redis_server.url, url) as stray, refused():
        stray.save(SAVED)
    with closing(Database(url, read_only=True)) as database, database.transaction() as connection:
        assert inspect(connection).get_table_names() == []


def test_the_same_database_may_have_two_urls(real_stepper, redis_server, tmp_path):
    real_stepper.client.save(SAVED)
    (tmp_path / "link").symlink_to(tmp_path)
    with Client(redis_server.url, sqlite_url(tmp_path / "link" / "edgewise.db")) as other:
        assert other.save(SAVED).name == "saved"


def test_a_flushed_redis_goes_to_the_first_database_that_is_written(real_stepper, redis_server, tmp_path):
    real_stepper.client.save(SAVED)
    redis_server.client.flushall()
    with Client(redis_server.url, sqlite_url(tmp_path / "stray.db")) as stray:
        assert stray.list() == []
        assert real_stepper.run("saved").output == 1
        real_stepper.archive()
        with refused():
            stray.save(SAVED)


def test_a_redis_of_the_last_release_refuses_a_new_database_and_takes_a_used_one(real_stepper, redis_server, tmp_path):
    redis_server.client.set("edgewise:database", "the digest of a URL")
    with refused():
        real_stepper.client.save(SAVED)
    sqlite3.connect(tmp_path / "edgewise.db").close()
    with refused():
        real_stepper.client.save(SAVED)
    Database(sqlite_url(tmp_path / "edgewise.db")).close()
    assert real_stepper.client.save(SAVED).version == 1


def test_after_a_move_to_a_copy_nothing_is_written_to_the_original(real_stepper, redis_server, tmp_path):
    real_stepper.client.save(SAVED)
    real_stepper.engine.store.close()
    shutil.copy(tmp_path / "edgewise.db", tmp_path / "copy.db")
    run = real_stepper.run("saved")
    with Client(redis_server.url, sqlite_url(tmp_path / "copy.db")) as moved:
        moved._engine.store.adopt()
        for action in (real_stepper.archive, lambda: real_stepper.client.save(SAVED)):
            with refused():
                action()
        assert moved.enqueue("saved").id in {each.id for each in moved.list()} > {run.id}
