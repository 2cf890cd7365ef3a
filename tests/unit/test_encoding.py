"""A value that is sent to a param of its type arrives equal, or is refused."""

import dataclasses
import enum
import json
import random
import re
import tracemalloc
from collections import Counter, OrderedDict, deque
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from ipaddress import IPv4Address, IPv6Network
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

import pydantic
import pytest
from pydantic import (
    AfterValidator,
    AliasPath,
    AnyUrl,
    Base64Bytes,
    Base64Str,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Json,
    PlainSerializer,
    PrivateAttr,
    RootModel,
    SecretBytes,
    SecretStr,
    computed_field,
    create_model,
)
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from edgewise.nodes.declaring.signature import Signature
from edgewise.nodes.errors import InvalidParams
from edgewise.orchestrator.jsontext import NotJson, decode
from edgewise.orchestrator.values.codecs import codec_of
from edgewise.orchestrator.values.encoding import encode

T = TypeVar("T")
MOMENT = datetime(2027, 3, 1, 9, 30, 0, 123456, tzinfo=UTC)
BINARY = b"\xfb\xff\x00"


class Tier(enum.Enum):
    GOLD = "gold"
    SECOND = 2


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Pair(NamedTuple):
    data: bytes
    day: date


class Box(BaseModel, Generic[T]):
    held: T


class Tree(BaseModel):
    data: bytes
    children: list["Tree"] = []


class Animal(BaseModel):
    name: str = "a"


class Dog(Animal):
    tricks: int = 1


class Rechecked(BaseModel, revalidate_instances="always"):
    pass


class Recheckable(Rechecked):
    more: int = 1


@dataclasses.dataclass
class Shape:
    corners: int = 4


@dataclasses.dataclass
class Square(Shape):
    side: int = 1


class Constructed(BaseModel):
    data: bytes

    def __init__(self, **fields):
        super().__init__(**fields)


class Gold(BaseModel):
    tier: Literal[Tier.GOLD] = Tier.GOLD


class Second(BaseModel):
    tier: Literal[Tier.SECOND] = Tier.SECOND


class Totalled(BaseModel, extra="forbid"):
    cents: int

    @computed_field
    def euros(self) -> float:
        return self.cents / 100


class Counting(BaseModel):
    _count: int = PrivateAttr(0)


def counted():
    value = Counting()
    value._count = 1
    return value


def receive(annotation, data):
    def take(value): ...

    take.__annotations__ = {"value": annotation}
    return Signature(take).arguments({"value": decode(data)})["value"]


def holding(annotation, value, field=..., **config):
    model = create_model("Holder", __config__=ConfigDict(**config), held=(annotation, field))
    return model.model_construct(held=value)


Hex = Annotated[
    bytes, PlainSerializer(bytes.hex), BeforeValidator(lambda v: bytes.fromhex(v) if isinstance(v, str) else v)
]
ORDINARY = [
    (int, [0, -1, 2**64, -(10**400)]),
    (float, [0.1, -0.0, 1e300, 5e-324]),
    (bool, [True, False]),
    (str, ["", "1", "abcd", "2027-03-01", 'é😀\x00\n"\\']),
    (bytes, [b"", b"abcd", BINARY]),
    (Decimal, [Decimal("10.10"), Decimal("1E+30"), Decimal("0." + "3" * 60)]),
    (Fraction, [Fraction(1, 3)]),
    (complex, [1 + 2j]),
    (UUID, [UUID(int=7)]),
    (date, [date.min, date(2027, 3, 1)]),
    (time, [time(1, 2, 3, 4), time(1, tzinfo=UTC)]),
    (datetime, [MOMENT, datetime(2027, 1, 1), MOMENT.astimezone(ZoneInfo("Asia/Kathmandu"))]),
    (timedelta, [timedelta(0), timedelta(days=-400, microseconds=1)]),
    (Path, [Path("/a/b c")]),
    (IPv4Address, [IPv4Address("192.0.2.1")]),
    (IPv6Network, [IPv6Network("2001:db8::/32")]),
    (AnyUrl, [AnyUrl("https://shop.example/a?b=1")]),
    (re.Pattern, [re.compile("a+")]),
    (Tier, list(Tier)),
    (Access, [Access.READ, Access.READ | Access.WRITE]),
    (Literal["a", 1], ["a", 1]),
    (Literal[Tier.GOLD], [Tier.GOLD]),
    (Annotated[Gold | Second, Field(discriminator="tier")], [Gold(), Second()]),
    (Pair, [Pair(BINARY, date.max)]),
    (Tree, [Tree(data=BINARY, children=[Tree(data=b"a")])]),
    (Totalled, [Totalled(cents=5)]),
    (Box[bytes], [Box[bytes](held=BINARY)]),
    (RootModel[set[bytes]], [RootModel[set[bytes]]({BINARY})]),
]
ONLY_WITH_THE_ANNOTATION = [(Base64Bytes, [BINARY]), (Base64Str, ["abcd"]), (Hex, [BINARY]), (Json[list[int]], [[1]])]
AWKWARD = [
    (float, [float("inf")]),
    (float | None, [float("nan"), float("-inf")]),
    (int, [10**4300]),
    (str, ["\ud800", " Padded "]),
    (SecretStr, [SecretStr("made-up")]),
    (SecretBytes, [SecretBytes(b"made-up")]),
    (Animal, [Dog()]),
    (Counting, [Counting(), counted()]),
    (re.Pattern, [re.compile("a", re.IGNORECASE)]),
    (datetime, [datetime(2027, 1, 1, tzinfo=timezone(timedelta(seconds=61)))]),
    (timedelta, [timedelta.max]),
    (Annotated[int, AfterValidator(lambda n: n + 1)], [1]),
    (Annotated[Decimal, PlainSerializer(float)], [Decimal("0.5"), Decimal("0." + "3" * 60)]),
    (Box[Any], [Box[Any](held=each) for each in (1, (1,), MOMENT, BINARY, {1: 2}, float("nan"))]),
]
HARMLESS_SETTINGS = [
    {},
    {"strict": True},
    {"extra": "forbid"},
    {"extra": "allow"},
    {"alias_generator": to_camel},
    {"revalidate_instances": "always"},
    {"ser_json_inf_nan": "constants"},
]
OTHER_SETTINGS = [
    {"ser_json_bytes": "hex"},
    {"ser_json_bytes": "utf8"},
    {"ser_json_bytes": "base64"},
    {"val_json_bytes": "hex"},
    {"ser_json_bytes": "hex", "val_json_bytes": "base64"},
    {"ser_json_temporal": "seconds"},
    {"ser_json_temporal": "milliseconds"},
    {"use_enum_values": True},
    {"str_strip_whitespace": True, "str_to_lower": True},
    {"validate_by_name": True, "validate_by_alias": False},
    {"coerce_numbers_to_str": True},
]
HARMLESS_FIELDS = [{}, {}, {"alias": "both"}, {"serialization_alias": "out"}, {"validation_alias": "in"}]
OTHER_FIELDS = [{"exclude": True}, {"validation_alias": AliasPath("a", 0)}, {"exclude_if": bool}]


class Maker:
    """Makes an annotation and a value of it. Unless it is awkward, there is no cause to refuse the value."""

    def __init__(self, seed, is_awkward):
        self.chance, self.is_awkward = random.Random(seed), is_awkward

    def pick(self, harmless, other):
        return self.chance.choice([*harmless, *other] if self.is_awkward else harmless)

    def make(self, depth):
        if depth == 0:
            annotation, values = self.pick(ORDINARY, AWKWARD + ONLY_WITH_THE_ANNOTATION)
            return annotation, self.chance.choice(values)
        harmless = [self.collection, self.keyed, self.model, self.model, self.dataclass, self.typed_dict]
        return self.pick(harmless, [self.union, self.any_key])(*self.make(depth - 1))

    def collection(self, inner, value):
        return self.chance.choice(
            [
                (list[inner], [value, value]),
                (tuple[inner, ...], (value,)),
                (tuple[int, inner], (1, value)),
                (deque[inner], deque([value])),
                (Sequence[inner], [value]),
                (Mapping[str, inner], {"a": value}),
                (OrderedDict[str, inner], OrderedDict(a=value)),
                (inner | None, value),
            ]
        )

    def keyed(self, inner, value):
        key = self.chance.choice([5, 1.5, True, BINARY, UUID(int=1), MOMENT, Tier.GOLD, Decimal("1.0")])
        kind = type(key)
        return tuple[dict[kind, inner], frozenset[kind]], ({key: value}, frozenset([key]))

    def any_key(self, inner, value):
        try:
            return self.chance.choice([(dict[inner, int], {value: 1}), (set[inner], {value})])
        except TypeError:  # It cannot be hashed.
            return inner, value

    def union(self, inner, value):
        other, _ = self.make(0)
        return self.chance.choice([inner | other, other | inner]), value

    def config(self):
        return ConfigDict(**self.pick(HARMLESS_SETTINGS, OTHER_SETTINGS) | self.pick(HARMLESS_SETTINGS, []))

    def model(self, inner, value):
        field = Field(None, **self.pick(HARMLESS_FIELDS, OTHER_FIELDS))
        model = create_model("Made", __config__=self.config(), the_field=(inner, field))
        return model, model.model_construct(the_field=value)

    def dataclass(self, inner, value):
        kind = dataclasses.make_dataclass("Made", [("the_field", inner)])
        if self.chance.random() < 0.5:
            kind = pydantic.dataclasses.dataclass(kind, config=self.config())
        made = object.__new__(kind)
        made.the_field = value
        return kind, made

    def typed_dict(self, inner, value):
        return TypedDict("Made", {"the_field": inner}), {"the_field": value}


@pytest.mark.parametrize("seed", range(4))
def test_ordinary_values_arrive_equal(seed):
    maker = Maker(seed, is_awkward=False)
    for turn in range(100):
        annotation, value = maker.make(turn % 4)
        for declared in (codec_of(annotation), None):
            data = encode(value, declared)
            assert receive(annotation, data) == value, (annotation, data)
            assert min(data) >= 0x20


@pytest.mark.parametrize("seed", range(4))
def test_any_value_arrives_equal_or_is_refused(seed):
    maker, ends = Maker(seed, is_awkward=True), Counter()
    for turn in range(200):
        annotation, value = maker.make(turn % 4)
        try:
            data = encode(value, codec_of(annotation))
            arrived = receive(annotation, data)
        except (NotJson, InvalidParams) as error:
            ends[type(error)] += 1
            continue
        assert arrived == value, (annotation, data)
        ends["arrived"] += 1
    assert ends["arrived"] > 80
    assert ends[NotJson] > 20
    assert ends[InvalidParams] < 5


@pytest.mark.parametrize(("annotation", "values"), ONLY_WITH_THE_ANNOTATION)
def test_a_type_with_a_form_of_its_own_keeps_it(annotation, values):
    assert receive(annotation, encode(values[0], codec_of(annotation))) == values[0]
    model = holding(annotation, values[0])
    assert receive(type(model), encode(model)) == model


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (
            {"a": BINARY, 1: (MOMENT,), None: {2, 1}},
            {"a": "+/8A", "1": ["2027-03-01T09:30:00.123456Z"], "null": [1, 2]},
        ),
        (holding(bytes, BINARY), {"held": "+/8A"}),
        (holding(bytes, BINARY, ser_json_bytes="hex"), {"held": "fbff00"}),
        (holding(Base64Bytes, BINARY), {"held": "+/8A"}),
        (holding(int, 7, Field(0, serialization_alias="out")), {"out": 7}),
        (holding(int, 7, Field(0, validation_alias="in")), {"held": 7}),
        (holding(int, 7, alias_generator=str.upper), {"HELD": 7}),
        (holding(float, float("nan"), ser_json_inf_nan="strings"), {"held": "NaN"}),
        (Constructed(data=b"text"), {"data": "text"}),
        (Totalled(cents=5), {"cents": 5}),
        (type("Open", (Totalled,), {}, extra="ignore")(cents=5), {"cents": 5, "euros": 0.05}),
        (type("Text", (str,), {})("a"), "a"),
        (type("Count", (int,), {})(5), 5),
        (type("Day", (date,), {})(2027, 3, 1), "2027-03-01"),
        (datetime(2027, 10, 31, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")), "2027-10-31T02:30:00+01:00"),
        ([1 - 10**4300], [1 - 10**4300]),
    ],
)
def test_the_stored_form(value, stored):
    assert encode(value) == json.dumps(stored, separators=(",", ":")).encode()
    assert decode(encode(value)) == stored


def circle():
    value = []
    value += [value, value]
    return value


@pytest.mark.parametrize(
    ("value", "annotation", "cause"),
    [
        ({"a": [holding(SecretStr, SecretStr("made-up"))]}, Any, r"a\[0\].held is a secret"),
        (holding(int, 7, Field(0, exclude=True)), Any, "held would arrive with another value"),
        (holding(int, 7, Field(exclude=True)), Any, "held cannot be read back: Field required"),
        (holding(Animal, Dog()), Any, "held is of type Dog, but would arrive as Animal"),
        (holding(float, float("nan")), Any, "held is NaN"),
        (holding(Iterable[int], iter([1])), Any, "held is an iterator"),
        (Dog(), Animal, "would arrive as Animal"),
        ([Dog()], list[Animal], "would arrive as Animal"),
        (Recheckable(), Rechecked, "would arrive as Rechecked"),
        (Square(), Shape, "would arrive as Shape"),
        (Square(), Shape | Animal, "would arrive as"),
        (counted(), Any, "_count would arrive with another value"),
        (MOMENT, datetime | str, "is of type datetime, but would arrive as str"),
        ((MOMENT, MOMENT), tuple[Any, datetime | str], r"\[1\] is of type datetime"),
        ("a", SecretStr | str, "would arrive as SecretStr"),
        ({1: 2}, dict[int | str, int], "has a key that is of type int"),
        ({1: 1, "1": 2}, Any, "two keys"),
        ({(1, 2): 1}, Any, "key of type tuple"),
        ((each for each in [1]), Iterable[int], "is an iterator"),
        ([1.0] * 99 + [float("inf")], Any, r"\[99\] is NaN or infinite"),
        ([1] * 99 + [-(10**4300)], Any, "4,300 digits"),
        ({"a": "\ud800"}, Any, "lone surrogate"),
        ({"\ud800": MOMENT}, Any, "lone surrogate"),
        ([object()], Any, "of type object"),
        (Animal, Any, "of type ModelMetaclass"),
        (circle(), Any, "128 levels"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_refusal_names_its_cause(value, annotation, cause):
    with pytest.raises(NotJson, match=cause) as refusal:
        encode(value, codec_of(annotation))
    assert "made-up" not in str(refusal.value)


@pytest.mark.parametrize(
    ("value", "annotation"),
    [
        ({"at": MOMENT, 1: BINARY, "dog": Dog(), "set": {1}}, dict),
        ({MOMENT}, set),
        (Dog(), dict),
        (Dog(), BaseModel),
        ({"data": BINARY}, Tree),
        ((1, 2), list[int]),
        (MOMENT, str),
        ("5", int),
        (None, Tree),
    ],
)
def test_an_open_or_wrong_annotation_changes_nothing(value, annotation):
    assert encode(value, codec_of(annotation)) == encode(value)


@pytest.mark.parametrize(("innermost", "levels"), [([], 1), ((), 1), (MOMENT, 0), (Tree(data=b""), 2)])
def test_the_limit_of_depth(innermost, levels):
    value = innermost
    for _ in range(128 - levels):
        value = [value]
    assert encode(value).startswith(b"[" * 126)
    with pytest.raises(NotJson, match="128 levels"):
        encode([value])


@pytest.mark.parametrize("value", ["x" * 99, [MOMENT] * 9, "x" * 10**6], ids=["plain", "other", "long"])
def test_the_limit_of_size(value):
    size = len(encode(value))
    assert len(encode(value, limit=size)) == size
    with pytest.raises(NotJson, match=f"the limit is {size - 1:,}"):
        encode(value, limit=size - 1)


@pytest.mark.parametrize("unit", ["x", 'é"\n😀', BINARY + b"a"], ids=["ascii", "escaped", "bytes"])
def test_a_long_value_is_copied_once(unit):
    value = {"long": unit * (12_000_000 // len(unit))}
    tracemalloc.start()
    data = encode(value)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.5 * len(data)
    assert receive(dict[str, type(unit)], data) == value


def test_a_list_may_be_an_iterable():
    assert list(receive(Iterable[bytes], encode([BINARY], codec_of(Iterable[bytes])))) == [BINARY]


def test_a_strict_param_stays_strict_and_leaves_the_others_alone():
    def take(at: Annotated[datetime, Field(strict=True)], text: datetime | str = ""): ...

    stored = decode(encode(MOMENT))
    assert Signature(take).arguments({"at": stored, "text": stored}) == {"at": MOMENT, "text": stored}
    with pytest.raises(InvalidParams, match=r"params\.at is 5"):
        Signature(take).arguments({"at": 5})


def test_text_is_taken_as_base64_only_for_plain_bytes():
    assert receive(bytes, b'"-_8A"') == receive(bytes, b'"+/8A"') == BINARY
    assert receive(SecretBytes, b'"abcd"').get_secret_value() == b"abcd"
    assert receive(bytes | str, b'"abcd"') == "abcd"
    with pytest.raises(InvalidParams, match="base64"):
        receive(bytes, b'"some text"')
