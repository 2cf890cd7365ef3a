"""Requests to the paths of http triggers."""

import asyncio
import base64
import hashlib
import hmac
import logging
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from python_multipart.multipart import parse_options_header
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from edgewise.orchestrator.async_following import AsyncFollower
from edgewise.orchestrator.definitions.triggers import HttpTrigger, WebhookAuth
from edgewise.orchestrator.directory import Entry
from edgewise.orchestrator.engine import Engine
from edgewise.orchestrator.errors import EdgewiseError, InvalidInput
from edgewise.orchestrator.values.secrets import PREFIX, secrets
from edgewise.server.exchange import answer, json_in, read_body_up_to, refusal
from edgewise.server.gate import bearer, is_same, unauthorized

log = logging.getLogger("edgewise.server")
MAX_BODY_BYTES = 32 * 2**20
"""Less than a value may have, since the body is read before its signature can be checked."""
SCRIPT_SECONDS = 30
_HEADERS = {"secret": "X-Webhook-Secret", "hmac": "X-Hub-Signature-256"}
_TOKEN = WebhookAuth(type="token")


class Webhooks:
    def __init__(self, engine: Engine, follower: AsyncFollower, token: str) -> None:
        self._engine, self._follower, self._token = engine, follower, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        has_token = is_same(bearer(request.headers), self._token)
        try:
            response = await self._answer(request, has_token)
        except EdgewiseError as error:
            if has_token or isinstance(error, InvalidInput):
                raise
            log.warning("webhook %r: %s", scope["path"], error)  # An outsider is not told of our hosts or nodes.
            response = refusal(503, "the workflow cannot be started now")
        await response(scope, receive, send)

    async def _answer(self, request: Request, has_token: bool) -> Response:
        path = request.scope["path"].rstrip("/")
        entries = (await asyncio.to_thread(self._engine.workflows.directory)).hooks.get(path, [])
        entry = next((each for each in entries if each.trigger.answers(request.method)), None)
        auth = (entry and entry.trigger.auth) or _TOKEN
        is_public = any(each.trigger.auth and each.trigger.auth.type == "public" for each in entries)
        if auth.type == "token" and not has_token and (entry or not is_public):
            return unauthorized()  # Also where there is no webhook, so that paths cannot be probed for.
        if not entry:
            allowed = ", ".join(each.trigger.method or "POST" for each in entries)
            if allowed:
                raise HTTPException(405, f"this webhook takes {allowed}", {"allow": allowed})
            raise HTTPException(404, f"there is no route or webhook at {request.scope['path']!r}")
        header = auth.header or _HEADERS.get(auth.type, "")
        given = request.headers.get(header, "")
        if auth.type == "secret" and not any(is_same(each, _secret(auth)) for each in (given, bearer(request.headers))):
            return unauthorized(f"the webhook's secret in {header}")
        body = await read_body_up_to(request, MAX_BODY_BYTES) if request.method != "GET" else b""
        if auth.type == "hmac" and not _is_signed(auth, body or request.scope["query_string"], given):
            return unauthorized(f"a valid signature in {header}")
        return await self._start(entry, request, await _input_of(request, body), has_token)

    async def _start(self, entry: Entry[HttpTrigger], request: Request, value: Any, has_token: bool) -> Response:
        key, source = request.headers.get("idempotency-key"), f"{request.method} {entry.trigger.path}"
        if key and entry.trigger.auth and entry.trigger.auth.type == "public":  # Strangers may choose the same key.
            source += hashlib.sha256(ascii(value).encode()).hexdigest()
        run_id = await asyncio.to_thread(self._engine.starter.fire, entry, value, key, source)
        if entry.workflow.kind != "script":
            return answer({"id": run_id}, 202)
        try:
            run = await self._follower.final_snapshot(run_id, SCRIPT_SECONDS)
        except TimeoutError as error:
            return answer({"id": run_id, "detail": f"{error}; it goes on"}, 504)
        if run.status == "succeeded":
            masked = {"x-masked": "output"} if "output" in (run.masked or ()) else {}
            return answer(run.output, headers={"x-execution-id": run_id, **masked})
        cause = f": {run.error.message}" if run.error and has_token else ""
        return answer({"id": run_id, "detail": f"the script {'failed' if run.error else 'was canceled'}{cause}"}, 502)


def _secret(auth: WebhookAuth) -> str:
    if secret := secrets().get(auth.secret or ""):
        return secret
    raise EdgewiseError(f"{PREFIX}{auth.secret} is not set on this server")


def _is_signed(auth: WebhookAuth, signed: bytes, given: str) -> bool:
    algorithm = auth.algorithm or "sha256"
    digest = hmac.digest(_secret(auth).encode(errors="surrogateescape"), signed, algorithm)
    spellings = digest.hex(), digest.hex().upper(), base64.b64encode(digest).decode()
    return any(is_same(given.removeprefix(f"{algorithm}="), each) for each in spellings)


async def _input_of(request: Request, body: bytes) -> Any:
    kind, options = parse_options_header(request.headers.get("content-type"))
    charset = options.get(b"charset", b"utf-8").decode("latin-1")
    is_form = kind.lower() == b"application/x-www-form-urlencoded"
    # curl -d calls JSON a form.
    looks_like_json = (is_form or not kind) and body.lstrip().startswith((b"{", b"["))
    if body and (kind.lower().endswith((b"/json", b"+json")) or looks_like_json):
        return await asyncio.to_thread(json_in, body) if len(body) > 65_536 else json_in(body)
    if body and kind.lower() == b"multipart/form-data":
        if b"--%b--" % options.get(b"boundary", b"") not in body:
            raise HTTPException(400, "the form is cut off before its closing boundary")
        request._body = body  # The stream has been read.
        return _grouped((await request.form(max_files=0, max_part_size=len(body))).multi_items())
    try:
        text = (body or request.scope["query_string"]).decode(charset).removeprefix("\ufeff")
        if body and not is_form:
            return text
        return _grouped(parse_qsl(text, keep_blank_values=True, encoding=charset, errors="strict"))
    except (ValueError, LookupError):
        raise HTTPException(415, f"the input must be JSON, a form or text, in {charset}") from None


def _grouped(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A name that comes more than once has a list."""
    values: dict[str, list[Any]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: each if len(each) > 1 else each[0] for name, each in values.items()}
