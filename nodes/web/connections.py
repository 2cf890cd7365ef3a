"""How a request reaches its host. Each connection goes to a checked address, so DNS cannot evade the rule."""

import asyncio
import base64
import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from typing import Any

import httpcore2
import httpx2

from edgewise.nodes.web.addresses import SETTING, current_rule
from edgewise.nodes.web.proxies import proxy_for

_SECONDS_PER_ADDRESS = 5
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=100)


class Router(httpx2.AsyncBaseTransport):
    """It chooses for each request, and so again after a redirect."""

    def __init__(self) -> None:
        self._checked = cache(_checked_transport)
        self._forwarding = cache(_forwarding_transport)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        return await self._transport_for(request.url).handle_async_request(request)

    def _transport_for(self, url: httpx2.URL) -> httpx2.AsyncBaseTransport:
        proxy = proxy_for(url)
        if proxy is None:
            return self._checked(None)
        host = url.raw_host.decode()
        if current_rule().lists(host):
            return self._forwarding(proxy)
        if _is_address(host):
            current_rule().allowed_among(host, [host])
            return self._forwarding(proxy)
        # Given this name, the proxy would look it up again, and might get another address than the one checked.
        return self._checked(proxy)


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _forwarding_transport(proxy: httpx2.URL) -> httpx2.AsyncBaseTransport:
    """It hands the proxy the host as it is written."""
    return httpx2.AsyncHTTPTransport(limits=_LIMITS, proxy=proxy)


def _checked_transport(proxy: httpx2.URL | None) -> httpx2.AsyncBaseTransport:
    transport = httpx2.AsyncHTTPTransport(limits=_LIMITS)
    transport._pool._network_backend = _CheckedBackend(proxy)  # There is no public hook; a test guards this one.
    return transport


class _CheckedBackend(httpcore2.AnyIOBackend):
    def __init__(self, proxy: httpx2.URL | None) -> None:
        self._proxy = proxy

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        *others, last = current_rule().allowed_among(host, await self._resolve(host, port))
        for address in others:
            with suppress(httpcore2.ConnectError, httpcore2.ProxyError, TimeoutError):
                return await asyncio.wait_for(self._open(address, port), _SECONDS_PER_ADDRESS)
        return await self._open(last, port)

    async def _resolve(self, host: str, port: int) -> list[str]:
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except OSError as error:
            message = f"cannot resolve {host}: {error}"
            if self._proxy:
                message += f"; to have the proxy resolve it, list it in {SETTING} on the workers"
            raise httpcore2.ConnectError(message) from None
        return list(dict.fromkeys(str(each[4][0]) for each in found))

    async def _open(self, address: str, port: int) -> httpcore2.AsyncNetworkStream:
        if self._proxy:
            return await _tunnel(self._proxy, address, port)
        return await super().connect_tcp(address, port)


async def _tunnel(proxy: httpx2.URL, address: str, port: int) -> httpcore2.AsyncNetworkStream:
    target = httpx2.URL(host=address, port=port).netloc
    headers = [(b"host", target)]
    if proxy.userinfo:
        login = base64.b64encode(f"{proxy.username}:{proxy.password}".encode())
        headers.append((b"proxy-authorization", b"Basic " + login))
    url = httpcore2.URL(scheme=proxy.raw_scheme, host=proxy.raw_host, port=proxy.port, target=target)
    connection = httpcore2.AsyncHTTPConnection(url.origin)
    response = await connection.handle_async_request(httpcore2.Request("CONNECT", url, headers=headers))
    if not 200 <= response.status < 300:
        await connection.aclose()
        raise httpcore2.ProxyError(
            f"the proxy answered {response.status} when asked for {target.decode()};"
            f" if it wants the host's name, list that in {SETTING} on the workers"
        )
    stream: httpcore2.AsyncNetworkStream = response.extensions["network_stream"]
    return stream
