"""What an HTTP answer means for a node: its output, or a failure that may or may not be retried."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any

from edgewise.nodes.errors import NonRetryableError
from edgewise.nodes.web.bodies import read_body
from edgewise.orchestrator.values.masking import mask

if TYPE_CHECKING:
    from edgewise.nodes.web.client import Answer

_EXCERPT = 300
_LONGEST_RETRY_AFTER = 86_400


class NetworkError(Exception):
    def __init__(self, message: str, was_sent: bool) -> None:
        super().__init__(message)
        self.was_sent = was_sent


class BadResponse(NonRetryableError):
    pass


class HttpError(Exception):
    def __init__(self, message: str, retry_after: float | None) -> None:
        """`retry_after` is the least wait in seconds, or None if trying again would not help."""
        super().__init__(message)
        self.retry_after = retry_after


def raise_for_status(answer: "Answer", may_pass: bool = False) -> None:
    """`may_pass` has the failure retried whatever its status."""
    status = answer.response.status_code
    if status < 400:
        return
    excerpt = mask(answer.body[:65_536].decode(errors="replace")).strip()[:_EXCERPT]
    message = f"{answer.label} answered {status} {answer.response.reason_phrase}{excerpt and ': '}{excerpt}"
    wait = min(_retry_after(answer.response.headers.get("retry-after", "")), _LONGEST_RETRY_AFTER)
    raise HttpError(message, wait if status in (408, 429) or status >= 500 or may_pass else None)


def _retry_after(header: str) -> float:
    with suppress(ValueError):
        return (
            float(header) if header[:1].isdecimal() else max(parsedate_to_datetime(header).timestamp() - time.time(), 0)
        )
    return 0


def to_output(answer: "Answer") -> dict[str, Any]:
    response, body = answer
    headers: dict[str, str | list[str]] = dict(response.headers)
    if cookies := response.headers.get_list("set-cookie"):
        headers["set-cookie"] = cookies  # They may hold commas, so joined ones could not be told apart.
    content = read_body(body, response.headers.get("content-type", ""), response.encoding or "utf-8")
    return {"status": response.status_code, "headers": headers, **content}
