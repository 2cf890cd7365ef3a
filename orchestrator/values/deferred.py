"""Fields of a model whose values are fetched when they are first read."""

import inspect
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import SerializerFunctionWrapHandler, WrapSerializer
from pydantic_core import PydanticSerializationError

from edgewise.orchestrator.errors import EdgewiseError
from edgewise.orchestrator.models import Model


class Deferred:
    """Stands in a model's `__dict__` for a value, and is compared, copied and pickled as that value."""

    def __init__(self, fetch: Callable[[], Any], size: int) -> None:
        self._fetch: Callable[[], Any] | None = fetch
        self._size = size
        self._value: Any = None

    def value(self) -> Any:
        if fetch := self._fetch:
            self._value, self._fetch = fetch(), None
        return self._value

    def __eq__(self, other: object) -> bool:
        return bool(self.value() == fetched(other))

    def __reduce__(self) -> tuple[Any, ...]:
        return fetched, (self.value(),)

    def __repr__(self) -> str:
        return f"<{self._size:,} bytes of JSON>" if self._fetch else repr(self._value)


def fetched(value: Any) -> Any:
    return value.value() if isinstance(value, Deferred) else value


def _serialize(value: Any, handler: SerializerFunctionWrapHandler) -> Any:
    return handler(fetched(value))


MaybeDeferred = Annotated[Any, WrapSerializer(_serialize)]


class WithDeferred(Model):
    """Its fields of the type MaybeDeferred may be given a Deferred, which its users never see."""

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        for name, annotation in inspect.get_annotations(cls).items():
            if annotation is MaybeDeferred:
                setattr(cls, name, _fetching_property(name))

    def __iter__(self) -> Generator[tuple[str, Any], None, None]:
        for name, value in super().__iter__():
            yield name, fetched(value)

    if not TYPE_CHECKING:  # Type checkers are to see pydantic's signatures.

        def model_dump(self, **options):
            with _own_errors():
                return super().model_dump(**options)

        def model_dump_json(self, **options):
            with _own_errors():
                return super().model_dump_json(**options)


@contextmanager
def _own_errors() -> Iterator[None]:
    """Pydantic wraps whatever a serializer raises, and callers expect `Unavailable` and its like."""
    try:
        yield
    except PydanticSerializationError as error:
        if isinstance(error.__cause__, EdgewiseError):
            raise error.__cause__ from None
        raise


def _fetching_property(name: str) -> property:
    def read(model: Model) -> Any:
        return fetched(model.__dict__[name])

    def write(model: Model, value: Any) -> None:
        model.__dict__[name] = value

    return property(read, write)
