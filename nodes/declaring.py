"""Declaring node types: `@node` for users, and `@builtin`, which can say more about a type."""

import hashlib
import inspect
import math
import re
import sys
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, TypeVar

from edgewise.nodes.expressions import Compiler
from edgewise.nodes.signature import Signature, TaskSignature
from edgewise.nodes.terms import Expression
from edgewise.orchestrator.definitions.ir import VERSION_PATTERN, check_queue_name
from edgewise.orchestrator.errors import InvalidInput
from edgewise.orchestrator.planning.behaviour import DEFAULT_TIMEOUT_MS, MAIN, Behaviour, Lane

Function = TypeVar("Function", bound=Callable[..., Any])
Params = dict[str, Any]
CompileHook = Callable[[Compiler, Params], Mapping[str, Expression]]
"""Compiles the params that are something other than JSON with templates."""
DescribeHook = Callable[[Behaviour, Params], None]
"""Fills in the rest of a node's behaviour. The params may be faulty."""
START_OVER = object()
"""A `resume` function returns this to have the node's own function called again."""


def describe_plain(compiler: Compiler, lane: Lane | None, handles: Sequence[str], queue: str | None) -> Behaviour:
    behaviour = Behaviour(compiler.problems, compiler.references, handles, lane=lane, queue=queue)
    if compiler.code:
        behaviour.lane = "process"  # Only a process can be killed when code will not stop.
        behaviour.speed_key = hashlib.sha256("\0".join(compiler.code).encode()).hexdigest()[:16]
    return behaviour


@dataclass(frozen=True)
class Declared:
    """A node type whose code is in this process."""

    name: str
    function: Callable[..., Any]
    signature: Signature
    lane: Lane | None
    handles: Sequence[str] = (MAIN,)
    version: str = "1.0.0"
    is_builtin: bool = False
    compile_hook: CompileHook | None = None
    describe_hook: DescribeHook | None = None
    resume: Callable[..., Any] | None = field(default=None, repr=False)
    queue: str | None = None
    is_task: bool = False
    """Its function is a Celery task."""

    @property
    def timeout_ms(self) -> int:
        """For nodes that set none. A task's soft limit must come first, and leave it time to wrap up."""
        if not self.is_task:
            return DEFAULT_TIMEOUT_MS
        task: Any = self.function
        seconds: float = task.time_limit or (task.soft_time_limit or 0) + DEFAULT_TIMEOUT_MS / 1000
        return math.ceil(seconds * 1000)

    def compile(self, params: Params, compiler: Compiler) -> dict[str, Expression]:
        params = self.signature.given(params)
        special = self.compile_hook(compiler, params) if self.compile_hook else {}
        return {key: special.get(key) or compiler.value(value, (key,)) for key, value in params.items()}

    def behaviour(self, params: Params, node_ids: Container[str]) -> Behaviour:
        compiler, params = Compiler(node_ids), self.signature.given(params)
        compiler.problems += self.signature.problems(params)
        self.compile(params, compiler)
        behaviour = describe_plain(compiler, self.lane, self.handles, self.queue)
        behaviour.suspends, behaviour.timeout_ms = self.resume is not None, self.timeout_ms
        if self.describe_hook:
            self.describe_hook(behaviour, params)
        return behaviour


builtin_types: dict[str, Declared] = {}
user_types: dict[str, Declared] = {}


def node(
    name: str, *, handles: Sequence[str] = (MAIN,), version: str = "1.0.0", queue: str | None = None
) -> Callable[[Function], Function]:
    """Declares a function or a Celery task as a node type, and leaves it as it is. Its signature gives the params."""
    if not isinstance(name, str) or not re.fullmatch(r"[\w.:/@-]{1,255}", name):
        raise ValueError(f'a node type needs a name without spaces, as in @node("shop.charge"), not {name!r}')
    if isinstance(handles, str) or not handles or not all(isinstance(each, str) and each for each in handles):
        raise ValueError(f"the handles of {name!r} must be a list of names, not {handles!r}")
    if not re.fullmatch(VERSION_PATTERN, version):
        raise ValueError(f"the version of {name!r} must look like '1.0.0', not {version!r}")
    if queue is not None:
        check_queue_name(queue)

    def declare(function: Function) -> Function:
        import_module("edgewise.nodes.builtin")
        if name in builtin_types:
            raise ValueError(f"{name!r} is a built-in node type; choose another name")
        if name in user_types and not _is_same_source(user_types[name].function, function):
            raise ValueError(f"the node type {name!r} is declared already, by {source_of(user_types[name].function)}")
        is_task = _is_celery_task(function)
        lane: Lane = "async" if not is_task and inspect.iscoroutinefunction(function) else "process"
        signature = TaskSignature(function) if is_task else Signature(function)
        user_types[name] = Declared(
            name, function, signature, lane, tuple(handles), version, queue=queue, is_task=is_task
        )
        return function

    return declare


def declaration_of(function: Callable[..., Any]) -> Declared:
    found = [each for each in user_types.values() if each.function is function]
    if len(found) != 1:
        problem = "is declared under several names, so give one of them" if found else "is not declared with @node"
        raise InvalidInput(f"{getattr(function, '__name__', function)!r} {problem}")
    return found[0]


def _is_celery_task(function: object) -> bool:
    """By its type, since isinstance() would make a proxy look for its task. Nothing is a task before Celery is used."""
    if "celery" not in sys.modules:
        return False
    from celery import Task
    from celery.local import Proxy

    return issubclass(type(function), Task | Proxy)


def source_of(function: Callable[..., Any]) -> str:
    if _is_celery_task(function):
        function = function.run  # type: ignore[attr-defined]
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"{code.co_name} in {code.co_filename}" if code else repr(function)


def _is_same_source(first: Callable[..., Any], second: Callable[..., Any]) -> bool:
    """True when a file is run again, such as a script that is also imported."""
    return source_of(first) == source_of(second)


def builtin(
    name: str,
    *,
    handles: Sequence[str] = (MAIN,),
    compile: CompileHook | None = None,
    describe: DescribeHook | None = None,
    resume: Callable[..., Any] | None = None,
) -> Callable[[Function], Function]:
    """A plain function is light, so it must neither block nor run long."""

    def declare(function: Function) -> Function:
        signature = Signature(function, is_builtin=True)
        lane: Lane | None = "async" if inspect.iscoroutinefunction(function) else None
        builtin_types[name] = Declared(
            name, function, signature, lane, handles, "1.0.0", True, compile, describe, resume
        )
        return function

    return declare
