"""The other end of runtime/services.js."""

import json
from collections.abc import Callable
from typing import Any

from edgewise.nodes.sandbox.javascript.services import collation, dates, hashes, numbers, urls
from edgewise.nodes.sandbox.javascript.services.options import Unsupported

_SERVICES: dict[str, Callable[..., Any]] = {
    "parseUrl": urls.parse,
    "changeUrl": urls.change,
    "parseQuery": urls.parse_query,
    "writeQuery": urls.write_query,
    "digest": hashes.digest,
    "sign": hashes.sign,
    "verify": hashes.verify,
    "formatDate": dates.format_date,
    "formatNumber": numbers.format_number,
    "sortKey": collation.sort_key,
}


def serve(name: str, arguments: str) -> str:
    """The arguments and the answer are JSON."""
    try:
        return json.dumps({"value": _SERVICES[name](*json.loads(arguments))})
    except Unsupported as error:
        return json.dumps({"unsupported": str(error)})
