"""The address rule: nodes reach public addresses, and what EDGEWISE_HTTP_ALLOW lists."""

import os
import re
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from edgewise.nodes.errors import NonRetryableError
from edgewise.orchestrator.errors import ConfigurationError

SETTING = "EDGEWISE_HTTP_ALLOW"
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Python's is_global has these wrong in some releases.
_SPECIAL = (ip_network("192.0.0.0/24"), ip_network("2002::/16"))


class AddressRefused(NonRetryableError):
    pass


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in each for each in _SPECIAL)


class AddressRule:
    def __init__(self, allowed: str) -> None:
        self._networks: list[IPv4Network | IPv6Network] = []
        self._hosts: set[str] = set()
        for entry in filter(None, re.split(r"[\s,]+", allowed.lower())):
            try:
                self._networks.append(ip_network(entry.strip("[]"), strict=False))
            except ValueError:
                if not re.fullmatch(r"[\w.-]+", entry):
                    raise ConfigurationError(
                        f"{SETTING} lists {entry!r}, which is no host name, address or network such as 10.0.0.0/8"
                    ) from None
                self._hosts.add(entry.rstrip("."))

    def lists(self, host: str) -> bool:
        """Whether the host is allowed by its name, whatever its addresses are."""
        return host.lower().rstrip(".") in self._hosts

    def allowed_among(self, host: str, addresses: list[str]) -> list[str]:
        """Those of a host's addresses that may be reached. Raises AddressRefused if there are none."""
        if self.lists(host):
            return addresses
        if allowed := list(filter(self._allows, addresses)):
            return allowed
        shown = host if host == addresses[0] else f"{host} ({addresses[0]})"
        raise AddressRefused(f"{shown} is not a public address; to allow it, list it in {SETTING} on the workers")

    def _allows(self, text: str) -> bool:
        address = ip_address(text)
        if isinstance(address, IPv6Address) and address.ipv4_mapped:
            address = address.ipv4_mapped
        return is_public(address) or any(address in network for network in self._networks)


_rule_for = lru_cache(maxsize=1)(AddressRule)


def current_rule() -> AddressRule:
    return _rule_for(os.environ.get(SETTING, ""))
