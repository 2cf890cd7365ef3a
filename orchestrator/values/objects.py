"""The object store that EDGEWISE_VALUE_STORE names, which keeps large values out of Redis and SQL."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from edgewise.orchestrator.errors import ConfigurationError, NotFound, Unavailable

if TYPE_CHECKING:
    from obstore.store import ObjectStore

SETTING = "EDGEWISE_VALUE_STORE"
_SCHEMES = ("s3", "gs", "az", "file")
_used_by_pid: int | None = None


def is_configured() -> bool:
    return bool(_url())


def check() -> None:
    """Raises ConfigurationError or Unavailable unless values can be written, read and deleted there."""
    name = f"probe-{os.urandom(8).hex()}"
    write(name, b"0")
    read(name, 0, 1)
    delete(name)


def write(name: str, data: bytes) -> None:
    _run(_write, name, data)


def read(name: str, start: int, end: int) -> bytes:
    """Raises NotFound."""
    return cast(bytes, _run(_read, name, start, end))


def delete(name: str) -> None:
    with suppress(NotFound):
        _run(_delete, name)


def _url() -> str:
    return os.environ.get(SETTING, "").strip()


@cache
def _open(url: str) -> "ObjectStore":
    from obstore.store import from_url  # Few deployments need it.

    if not url:
        raise ConfigurationError(f"a value is in an object store, and {SETTING} is not set here")
    scheme = url.partition("://")[0]
    if scheme not in _SCHEMES or (scheme == "file" and not url.startswith("file:///")):
        raise ConfigurationError(f"{SETTING} must look like s3://BUCKET/PREFIX or file:///FOLDER")
    if scheme == "file":
        return from_url(url, mkdir=True)
    return from_url(url, retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)})


def _path_of(name: str) -> str:
    return name.partition(":")[0]


def _write(store: "ObjectStore", name: str, data: bytes) -> None:
    from obstore.store import LocalStore

    store.put(_path_of(name), data, use_multipart=False)  # A crash would leave the parts of a multipart upload.
    if isinstance(store, LocalStore) and store.prefix:  # It leaves the data in the kernel's cache.
        _sync(store.prefix / _path_of(name))
        _sync(store.prefix)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _read(store: "ObjectStore", name: str, start: int, end: int) -> bytes:
    return store.get_range(_path_of(name), start=start, end=end).to_bytes()


def _delete(store: "ObjectStore", name: str) -> None:
    store.delete(_path_of(name))


def _run(action: Callable[..., Any], *args: Any) -> Any:
    global _used_by_pid
    _used_by_pid = _used_by_pid or os.getpid()
    if _used_by_pid != os.getpid():
        return _run_in_new_process(action, args)
    from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError

    try:
        return action(_open(_url()), *args)
    except FileNotFoundError as error:
        if action is _write:
            raise ConfigurationError(f"the bucket or folder in {SETTING} does not exist") from None
        raise NotFound(f"the store in {SETTING} lacks a value: {_first_line(error)}") from None
    except (PermissionDeniedError, UnauthenticatedError, PermissionError, ValueError) as error:
        raise ConfigurationError(f"cannot use the store in {SETTING}: {_first_line(error)}") from None
    except (BaseError, OSError) as error:
        raise Unavailable(f"cannot use the store in {SETTING}: {_first_line(error)}") from None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _run_in_new_process(action: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """obstore hangs in the fork of a process that has used it, since its threads are gone."""
    command = [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"]
    answer = subprocess.run(command, input=pickle.dumps((action, args)), stdout=subprocess.PIPE, check=True).stdout
    result = pickle.loads(answer)
    if isinstance(result, Exception):
        raise result
    return result


def _serve() -> None:
    action, args = pickle.load(sys.stdin.buffer)
    try:
        result = _run(action, *args)
    except (ConfigurationError, NotFound, Unavailable) as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)
