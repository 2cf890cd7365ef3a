"""What the targets that run on Node share: the environment of steps, and an HTTP server."""

from pathlib import Path

from edgewise.export.files import copied

# The newest major versions that run on Node 20.
DEPENDENCIES = {"@hono/node-server": "~2.1.13", "ipaddr.js": "^2.5.0", "tsx": "^4.23.18", "undici": "^7.30.5"}
DEV_DEPENDENCIES = {"@types/node": "^20.19.43"}


def files() -> dict[str, str]:
    return copied(Path(__file__).parent, "src/node")
