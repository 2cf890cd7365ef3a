"""Which proxy a request goes through, by HTTP_PROXY, HTTPS_PROXY and NO_PROXY."""

import os
from ipaddress import ip_address, ip_network

import httpx2

from edgewise.nodes.errors import NonRetryableError

_DEFAULT_PORTS = {"http": 80, "https": 443}


class BadProxy(NonRetryableError):
    pass


def proxy_for(url: httpx2.URL) -> httpx2.URL | None:
    name = f"{url.scheme}_proxy"
    written = _setting(name)
    if not written:
        return None
    host = url.raw_host.decode().rstrip(".")
    port = url.port or _DEFAULT_PORTS[url.scheme]
    exceptions = _setting("no_proxy").lower().replace(",", " ").split()
    if any(_covers(entry, host, port) for entry in exceptions):
        return None
    return _parse(name, written)


def _setting(name: str) -> str:
    """Lower case wins, as it does in curl and in Python."""
    return os.environ.get(name, os.environ.get(name.upper(), "")).strip()


def _covers(entry: str, host: str, port: int) -> bool:
    if entry in ("*", host):
        return True
    entry = entry.removesuffix(f":{port}").strip("[]")
    try:
        return ip_address(host) in ip_network(entry, strict=False)
    except ValueError:
        domain = entry.lstrip("*").strip(".")
        return f".{host}".endswith(f".{domain}")


def _parse(name: str, written: str) -> httpx2.URL:
    # The message leaves out the value, which may hold a password.
    fault = BadProxy(f"{name.upper()} on the worker is not an http:// or https:// URL")
    if "://" not in written:
        written = f"http://{written}"
    try:
        proxy = httpx2.URL(written)
    except httpx2.InvalidURL:
        raise fault from None
    if proxy.scheme not in _DEFAULT_PORTS or not proxy.host:
        raise fault
    return proxy
