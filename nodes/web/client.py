"""Sending a request, and following its redirects."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import NamedTuple

import httpx2

from edgewise.nodes.errors import InvalidParams
from edgewise.nodes.web.answers import BadResponse, NetworkError
from edgewise.nodes.web.connections import Router

MAX_RESPONSE_BYTES = 16 * 2**20
_MAX_REDIRECTS = 10
_SENT_TO_OTHER_ORIGINS = {"host", "accept", "accept-encoding", "content-length", "content-type", "user-agent"}
_DEFAULT_HEADERS = {"accept": "*/*", "accept-encoding": "gzip, deflate", "user-agent": "edgewise"}


class Answer(NamedTuple):
    response: httpx2.Response
    body: bytes

    @property
    def label(self) -> str:
        return label(self.response.request)


class _Client(httpx2.AsyncClient):
    def _redirect_method(self, request: httpx2.Request, response: httpx2.Response) -> str:
        """As the Fetch standard says. There is no public hook; a test guards this one."""
        if response.status_code in (301, 302) and request.method == "POST":
            return "GET"
        if response.status_code == 303 and request.method != "HEAD":
            return "GET"
        return request.method


@cache
def _client(_loop: asyncio.AbstractEventLoop) -> httpx2.AsyncClient:
    # Runs share the client, so it keeps no cookies. Its own use of proxies would skip the address rule.
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    return _Client(transport=Router(), cookies=no_cookies, trust_env=False)


def label(request: httpx2.Request) -> str:
    """The request for a message, without its query or login, which may hold credentials."""
    return f"{request.method} {request.url.copy_with(userinfo=b'', query=None, fragment=None)}"


async def send(method: str, url: str, headers: Sequence[tuple[str, str]], body: bytes | None) -> Answer:
    """It has no time limit of its own: the node's timeout cancels it."""
    client, request = _client(asyncio.get_running_loop()), _build(method, url, headers, body)
    for _ in range(_MAX_REDIRECTS + 1):
        try:
            async with aclosing(await client.send(request, stream=True)) as response:
                if not response.next_request:
                    return Answer(response, await _read(response))
        except (httpx2.LocalProtocolError, httpx2.UnsupportedProtocol, httpx2.InvalidURL) as error:
            raise InvalidParams(f"{label(request)} cannot be sent: {error}") from None
        except httpx2.RequestError as error:
            message = f"{label(request)} failed: {error or type(error).__name__}"
            raise NetworkError(
                message, was_sent=not isinstance(error, httpx2.ConnectError | httpx2.ProxyError)
            ) from None
        previous, request = request, response.next_request
        if _origin(request.url) != _origin(previous.url) and not _is_upgrade(previous.url, request.url):
            for name in set(request.headers) - _SENT_TO_OTHER_ORIGINS:  # Any other may be a credential.
                del request.headers[name]
    raise BadResponse(f"{label(request)} was redirected more than {_MAX_REDIRECTS} times")


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _is_upgrade(old: httpx2.URL, new: httpx2.URL) -> bool:
    return _origin(old) == ("http", old.host, None) and _origin(new) == ("https", old.host, None)


def _build(method: str, url: str, headers: Sequence[tuple[str, str]], body: bytes | None) -> httpx2.Request:
    sent = httpx2.Headers(_DEFAULT_HEADERS)
    sent.update([(name.encode(), value.strip(" \t").encode()) for name, value in headers])
    try:
        request = httpx2.Request(method, url.strip(), headers=sent, content=body)
    except (httpx2.InvalidURL, ValueError) as error:
        raise InvalidParams(f"{url!r} is not a URL: {error}") from None
    if request.url.scheme not in ("http", "https") or not request.url.host or (request.url.port or 0) > 65535:
        raise InvalidParams(f"{url!r} is not an http:// or https:// URL")
    return request


async def _read(response: httpx2.Response) -> bytes:
    body = bytearray()
    async with aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            body += chunk
            if len(body) > MAX_RESPONSE_BYTES:
                raise BadResponse(f"{label(response.request)} answered with more than {MAX_RESPONSE_BYTES:,} bytes")
    return bytes(body)
