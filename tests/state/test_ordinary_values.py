"""Python's values as inputs, payloads, outputs and literal params of whole runs."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any
from uuid import UUID

import pytest
from celery import Celery
from pydantic import BaseModel, Field, SecretStr

from edgewise import InvalidInput, Outputs, Workflow, node
from edgewise.nodes.catalog.descriptions import describe
from edgewise.nodes.catalog.own import declaration_of
from edgewise.nodes.catalog.published import Published


class Tier(Enum):
    GOLD = "gold"


class Customer(BaseModel, strict=True, extra="forbid"):
    since: datetime = Field(serialization_alias="customerSince")
    tier: Tier = Field(validation_alias="level")


@dataclass
class Invoice:
    id: UUID
    total: Decimal
    pdf: Annotated[bytes, Field(max_length=6)]
    customer: Customer


class Login(BaseModel):
    token: SecretStr


class Note(BaseModel):
    about: Any
    data: bytes


MOMENT = datetime(2027, 3, 1, tzinfo=UTC)
INVOICE = Invoice(UUID(int=7), Decimal("10.10"), b"%PDF\xff\x00", Customer(since=MOMENT, level=Tier.GOLD))
app = Celery("ordinary", broker="memory://", set_as_current=False)


@node("ordinary.plain")
def plain() -> Invoice:
    return INVOICE


@node("ordinary.awaited")
async def awaited() -> "Invoice":
    return INVOICE


@node("ordinary.by_handle")
def by_handle() -> Outputs:
    return Outputs(main=INVOICE)


@node("ordinary.unknown")
def unknown() -> "OnlyForTypeCheckers":  # noqa: F821
    return INVOICE


@node("ordinary.task")
@app.task(shared=False)
def task() -> Invoice:
    return INVOICE


@node("ordinary.is_invoice")
def is_invoice(given: Invoice) -> bool:
    return given == INVOICE


@node("ordinary.task_is_invoice")
@app.task(shared=False, bind=True)
def task_is_invoice(self, given: Invoice) -> bool:
    return given == INVOICE


@node("ordinary.login")
def login():
    return Login(token="made-up")


@node("ordinary.ambiguous")
def ambiguous(when: datetime | str = "") -> datetime | str | Outputs:
    return MOMENT


@node("ordinary.ambiguous_task")
@app.task(shared=False, autoretry_for=(OSError,))
def ambiguous_task() -> datetime | str:
    return MOMENT


@pytest.mark.parametrize("take", ["is_invoice", "task_is_invoice"])
@pytest.mark.parametrize("make", ["plain", "awaited", "by_handle", "unknown", "task"])
def test_an_output(workflows, make, take):
    w = Workflow()
    made = w.node("make", f"ordinary.{make}")
    made >> w.node("take", f"ordinary.{take}", given=made.output)
    snapshot = workflows.run(w)
    assert snapshot.output is True
    assert snapshot.nodes["make"].output == {
        "id": "00000000-0000-0000-0000-000000000007",
        "total": "10.10",
        "pdf": "JVBERv8A",
        "customer": {"customerSince": "2027-03-01T00:00:00Z", "tier": "gold"},
    }


def test_an_input_a_payload_a_literal_and_a_mock(workflows):
    w = Workflow()
    wait, mocked = w.wait_for_event("wait", "paid"), w.node("mocked", plain)
    w.node("from_input", is_invoice, w.input)
    w.node("from_literal", is_invoice, INVOICE)
    wait >> w.node("from_payload", is_invoice, wait.output.payload)
    mocked >> w.node("from_mock", is_invoice, mocked.output)
    workflows.replace(mocked, INVOICE)
    nodes = workflows.run(w, INVOICE, events={"paid": INVOICE}).nodes
    assert [nodes[f"from_{way}"].output for way in ("input", "literal", "payload", "mock")] == [True] * 4


def test_a_literal_passes_the_published_schema():
    w = Workflow()
    w.node("a", is_invoice, INVOICE)
    published = Published(describe(declaration_of(is_invoice)))
    assert published.behaviour(w["nodes"][0]["params"], ()).problems == []
    assert len(published.behaviour({"given": {}}, ()).problems) == 4


def test_a_literal_may_hold_references(workflows):
    w = Workflow()
    w.set("a", [Note(about=w.input, data=b"\xff"), MOMENT, w.input])
    assert workflows.run(w, 5).output == [{"about": 5, "data": "/w=="}, "2027-03-01T00:00:00Z", 5]


@pytest.mark.parametrize(
    ("make", "cause"),
    [("login", "token is a secret"), ("ambiguous", "arrive as str"), ("ambiguous_task", "arrive as str")],
)
def test_an_output_that_would_change_fails_at_once(workflows, make, cause):
    w = Workflow()
    w.node("a", f"ordinary.{make}").settings(retries=2)
    snapshot = workflows.run(w)
    assert (snapshot.error.type, snapshot.nodes["a"].attempts) == ("InvalidOutput", 1)
    assert cause in snapshot.error.message


def test_an_input_a_payload_or_a_literal_that_would_change_is_refused(workflows):
    w = Workflow()
    w.wait_for_event("wait", "paid")
    with pytest.raises(InvalidInput, match=r"the input .* token is a secret"):
        workflows.start(w, login())
    with pytest.raises(InvalidInput, match=r"the payload .* token is a secret"):
        workflows.start(w).send_event("paid", login())
    with pytest.raises(InvalidInput, match=r"the param 'when' .* arrive as str"):
        w.node("a", ambiguous, MOMENT)
