"""Redis behind Sentinel: sentinel://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...]/NAME[/DB][?sentinel_password=...]"""

from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

SCHEME = "sentinel://"
_PORT = 26379


class SentinelUrl(NamedTuple):
    sentinels: list[tuple[str, int]]
    name: str
    db: int
    username: str | None
    password: str | None
    sentinel_password: str | None

    @classmethod
    def parse(cls, url: str) -> "SentinelUrl":
        """Raises ValueError."""
        login, _, rest = url.removeprefix(SCHEME).rpartition("@")
        hosts, _, tail = rest.partition("/")
        path, _, query = tail.partition("?")
        name, _, db = path.partition("/")
        options = dict(parse_qsl(query))
        addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
        if not name or not all(each.hostname for each in addresses) or options.keys() - {"sentinel_password"}:
            raise ValueError("write it as sentinel://HOST:PORT,HOST:PORT/NAME, where NAME is what Sentinel monitors")
        username, _, password = (unquote(part) or None for part in login.partition(":"))
        sentinels = [(str(each.hostname), each.port or _PORT) for each in addresses]
        return cls(sentinels, unquote(name), int(db or 0), username, password, options.get("sentinel_password"))

    def pool(self, **options: Any) -> redis.SentinelConnectionPool:
        asking = {
            "password": self.sentinel_password,
            "socket_timeout": 1,
            "retry": Retry(NoBackoff(), 0),
            "protocol": 2,
        }
        manager = redis.Sentinel(self.sentinels, sentinel_kwargs=asking)
        return redis.SentinelConnectionPool(
            self.name, manager, db=self.db, username=self.username, password=self.password, **options
        )
