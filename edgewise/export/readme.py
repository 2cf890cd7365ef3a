"""An exported project's README."""

import re
from urllib.parse import quote

from edgewise.export.program import Adapter, Program
from edgewise.orchestrator.definitions.triggers import HttpTrigger

_PLAIN_SETTINGS = (
    "- Set what `env.NAME` reads as `EDGEWISE_VAR_NAME` instead if it is no secret and should not be masked."
)


def readme(program: Program, adapter: Adapter) -> str:
    webhooks = [each.trigger for each in program.triggers if isinstance(each.trigger, HttpTrigger)]
    lines = [
        f"# {_plain(program.name)}",
        "",
        "Exported from Edgewise. `src/workflow.ts` has the order of the nodes and `src/steps.ts` their work.",
        "`npm install` and `npm run check` check the types.",
        "",
        *(f"- {_plain(note)}" for note in program.notes),
        *([""] if program.notes else []),
        "## Deploying",
        "",
        adapter.deploying.strip(),
        "",
        "## Environment",
        "",
        "- `EDGEWISE_API_TOKEN`: the bearer token of the routes below. While it is not set, no token passes.",
        *(f"- {_plain(name)}" for name in sorted(program.secrets)),
        *([_PLAIN_SETTINGS] if program.secrets else []),
        "",
        "## Routes",
        "",
        f"- `POST /api/workflows/{quote(program.name)}/executions` with `{{input, idempotencyKey}}` starts a run.",
        "- `POST /api/executions/{id}/signals` with `{type, payload}` satisfies a `wait_for_event`.",
        "- `POST /api/events` with `{type, payload}` fires an event trigger.",
        *(f"- `{each.method or 'POST'} {quote(each.path or '')}` is a webhook." for each in webhooks),
    ]
    return "\n".join([*lines, ""])


def _plain(text: str) -> str:
    """Text from the definition, which must not become markup."""
    return re.sub(r"[\\`*<>\[\]#|&~!]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))
