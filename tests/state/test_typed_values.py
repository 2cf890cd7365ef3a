"""JSON and an instance give the same input, a node keeps to its model, and the builder refuses what cannot be meant."""

from copy import deepcopy
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Literal
from uuid import UUID

import pytest
from pydantic import (
    AliasChoices,
    AliasPath,
    AwareDatetime,
    BaseModel,
    Field,
    FutureDate,
    HttpUrl,
    StringConstraints,
    computed_field,
    create_model,
    field_validator,
)
from typing_extensions import TypedDict

from edgewise import InvalidInput, Workflow, validate
from edgewise.nodes.attempts.context import encode_output
from edgewise.nodes.declaring.stored_form import input_schema, output_schema
from edgewise.nodes.errors import InvalidOutput
from edgewise.orchestrator.jsontext import decode, dumps
from edgewise.orchestrator.planning.schemas.inputs import InputCheck
from edgewise.orchestrator.values.codecs import codec_of
from edgewise.orchestrator.values.encoding import encode

UPPER_CASE_ID = "AAAAAAAA-0000-4000-8000-000000000000"


class Card(BaseModel, extra="forbid"):
    card_no: str = Field(validation_alias="cardNo")


class Bank(BaseModel):
    iban: str
    fee: Decimal = Decimal("0.50")


class Risk(BaseModel, extra="forbid"):
    score: int = Field(0, validation_alias=AliasPath("fraud", "score"))
    flag: str = Field("", validation_alias=AliasChoices("f", AliasPath("fraud", "flags", -1)))


class Shouting(BaseModel, str_to_upper=True, str_strip_whitespace=True):
    word: str


class Priced(BaseModel):
    price: Decimal

    @computed_field
    def total(self) -> Decimal:
        return self.price * 2


class Closed(Priced, extra="forbid"):
    pass


class Keys(TypedDict):
    a: int


def holding(kind):
    return create_model("Holder", v=(kind, ...))


def completed(schema, value):
    return InputCheck(dumps(schema).encode()).completed(value)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (Annotated[float, Field(multiple_of=0.01)], 19.99),
        (float, 5),
        (Card | Bank, {"cardNo": "1"}),
        (list[Card | Bank | None], [{"iban": "x"}, None, {"cardNo": "1"}]),
        (Risk, {"fraud": {"score": 99, "flags": ["a", "b"]}}),
        (Risk, {"f": "a", "fraud": {"score": 99, "flags": ["b"]}}),
        (Risk, {}),
        (UUID, UPPER_CASE_ID),
        (dict[UUID, Decimal], {UPPER_CASE_ID: 5}),
        (Annotated[str, StringConstraints(to_upper=True, strip_whitespace=True, max_length=2)], " ru "),
        (Shouting, {"word": " hi"}),
        (Decimal, 5000),
        (Decimal, "1_000"),
        (int | Decimal, 5000),
        (datetime, "2027-03-01"),
        (date, "2027-03-01T00:00:00"),
        (date | datetime, "2027-03-01T10:00:00"),
        (time, "09:30"),
        (timedelta, "01:00:00"),
        (Annotated[timedelta, Field(gt=timedelta(minutes=1))], "PT1H"),
        (HttpUrl, "https://EXAMPLE.com"),
    ],
)
def test_json_is_stored_as_its_instance_is(kind, value):
    model, given = holding(kind), {"v": deepcopy(value)}
    schema, stored = input_schema(model), encode(model.model_validate(given))
    assert encode(completed(schema, given)) == stored
    assert encode(completed(schema, decode(stored))) == stored
    assert given == {"v": value}


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (Annotated[float, Field(multiple_of=0.01)], 19.995),
        (float, "5"),
        (Decimal, True),
        (Annotated[Decimal, Field(max_digits=3)], "1234"),
        (Annotated[Decimal, Field(decimal_places=2)], 1.234),
        (Annotated[date, Field(gt=date(2027, 1, 1))], "2020-03-01"),
        (Annotated[timedelta, Field(gt=timedelta(minutes=1))], "PT1S"),
        (FutureDate, "2020-03-01"),
        (AwareDatetime | None, "2027-03-01T10:00:00"),
        (HttpUrl, "ftp://example.com"),
        (Annotated[str, Field(pattern=r"^\p{Lu}$")], "a"),
        (Risk, {"fraud": {"score": "high"}}),
    ],
)
def test_constraints_are_checked(kind, value):
    with pytest.raises(InvalidInput, match=r"input\.v"):
        completed(input_schema(holding(kind)), {"v": value})


def test_a_written_schema_counts_multiples_by_their_digits():
    assert completed({"multipleOf": 0.01}, 19.99) == 19.99
    with pytest.raises(InvalidInput, match="multiple"):
        completed({"multipleOf": 0.01}, 19.995)


@pytest.mark.parametrize(
    "part", [{"x-readAs": {"type": "model"}}, {"x-readAs": {"type": "date", "gt": "soon"}}, {"x-aliases": [[]]}]
)
def test_an_unusable_keyword_is_a_fault(part):
    workflow = Workflow("w", input={"properties": {"a": part}})
    workflow.set("s", 1)
    assert [each.code for each in validate(workflow)] == ["invalid_schema"]


@pytest.mark.parametrize("model", [Priced, Closed])
def test_an_input_has_no_computed_field(fake_stepper, model):
    workflow = Workflow("w", input=model)
    workflow.set("s", workflow.input)
    for value in (model(price=600), {"price": 600}, {"price": "600", "total": "1"}):
        assert fake_stepper.run(workflow, value).output == {"price": "600"}
    with pytest.raises(InvalidInput, match="computed field"):
        workflow.input["total"]
    workflow.set("t", "{{ Number(trigger.total) > 1000 }}")
    assert [each.code for each in validate(workflow)] == ["unknown_field"]


def test_computed_fields_that_look_like_extra_keys_are_refused():
    class Open(Priced, extra="allow"):
        pass

    with pytest.raises(InvalidInput, match="'total'"):
        Workflow("w", input=Open)


def test_an_output_schema_has_the_computed_fields_that_are_stored():
    assert list(output_schema(Priced)["properties"]) == ["price", "total"]
    assert list(output_schema(Closed)["properties"]) == ["price"]


@pytest.mark.parametrize(
    ("kind", "result"),
    [(Bank, {"ibn": "x"}), (Bank, None), (Bank, Card(cardNo="1")), (list[Bank] | None, [{}]), (Keys, {"aa": 1})],
)
def test_a_result_that_is_not_its_model_is_refused(kind, result):
    with pytest.raises(InvalidOutput, match="return annotation"):
        encode_output(result, codec_of(kind))


def test_a_dict_is_stored_as_its_model_is():
    assert decode(encode_output({"price": 600}, codec_of(Priced))) == {"price": "600", "total": "1200"}
    mixed = encode_output([{"iban": "x"}, Bank(iban="x")], codec_of(list[Bank]))
    assert decode(mixed) == [{"iban": "x", "fee": "0.50"}] * 2
    assert encode_output({"other": 1}, codec_of(Bank | dict)) == b'{"other":1}'


def test_an_instance_is_not_validated_once_more():
    calls = []

    class Counted(BaseModel):
        a: int

        @field_validator("a")
        @classmethod
        def count(cls, value):
            calls.append(value)
            return value

    codec, result = codec_of(list[Counted]), [Counted(a=1)]
    calls.clear()
    encode(result, codec)
    to_store = len(calls)
    encode_output(result, codec)
    assert len(calls) == 2 * to_store


@pytest.mark.parametrize(
    ("kind", "other", "advice"),
    [
        (Literal["gold", "basic"], "glod", "did you mean 'gold'"),
        (Decimal, "5", "Decimal"),
        (date | None, "2027-03-01", r"date\(2027"),
        (datetime, date(2027, 3, 1), r"datetime\(2027"),
        (list[int], 0, "a list"),
    ],
)
def test_a_comparison_that_is_always_false_is_refused(kind, other, advice):
    with pytest.raises(TypeError, match=advice):
        _ = Workflow(input=holding(kind)).input.v == other


@pytest.mark.parametrize(
    ("kind", "other"),
    [
        (Literal["gold", "basic"], "gold"),
        (Literal["gold", "basic"], "{{env.TIER}}"),
        (Decimal | Literal["unlimited"], "unlimited"),
        (Decimal, 5),
        (date, None),
        (object, "5"),
    ],
)
def test_a_comparison_that_may_be_true_is_built(kind, other):
    assert "$py.compare" in repr(Workflow(input=holding(kind)).input.v == other)


def test_a_type_that_is_added_by_name_needs_units():
    workflow = Workflow("w")
    for kind, params in (("sleep", {"duration": 60}), ("wait_for_event", {"eventType": "e", "timeout": "60"})):
        with pytest.raises(InvalidInput, match="needs a unit"):
            workflow.node("a", kind, **params)
    workflow.node("a", "sleep", duration=timedelta(minutes=1))
    workflow.node("b", "sleep", duration=workflow.input.wait)
    assert [each["params"]["duration"] for each in workflow["nodes"]] == [60_000, "{{trigger.wait}}"]
