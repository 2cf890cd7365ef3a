"""A service that honours idempotency keys, and nodes that use it. It lives in this process, for the stepper."""

from dataclasses import dataclass, field

from edgewise import Context, node
from tests.support.graphs import n


@dataclass
class Ledger:
    calls: list = field(default_factory=list)
    """The names, in order, whether or not a key was new."""
    effects: dict = field(default_factory=dict)
    """By key: the name, and the keys of the effects that it was built on."""
    undone: dict = field(default_factory=dict)
    """By the key of the effect: the keys that it was undone under."""
    down: set = field(default_factory=set)
    """Names that fail before they act."""
    slow: set = field(default_factory=set)
    """Names that act and then time out."""

    def reset(self):
        self.__init__()

    def keys_of(self, name):
        return [key for key, (each, _) in self.effects.items() if each == name]

    def standing(self):
        return sorted(name for key, (name, _) in self.effects.items() if key not in self.undone)


ledger = Ledger()


def keys_in(value):
    if isinstance(value, dict | list):
        return {key for each in (value.values() if isinstance(value, dict) else value) for key in keys_in(each)}
    return {value} if value in ledger.effects else set()


def _call(name):
    if name in ledger.down:
        raise ConnectionError(f"{name} is down")
    ledger.calls.append(name)


@node("ledger.do")
def do_it(ctx: Context, name: str):
    _call(name)
    ledger.effects.setdefault(ctx.idempotency_key, (name, keys_in(ctx.input)))
    if name in ledger.slow:
        raise TimeoutError(f"{name} did not answer")
    return sorted({ctx.idempotency_key, *keys_in(ctx.input)})


@node("ledger.undo")
def undo_it(ctx: Context, name: str):
    _call(name)
    ledger.undone.setdefault(ctx.compensated_key, set()).add(ctx.idempotency_key)
    return ctx.input


def do(id, settings=None, name=None):
    return n(id, "ledger.do", settings, name=name or id)


def undo(id, settings=None, name=None):
    return n(id, "ledger.undo", settings, name=name or id)
