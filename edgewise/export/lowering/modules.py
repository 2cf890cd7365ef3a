"""The generated modules: workflow.ts, steps.ts, code.ts and definition.ts."""

from edgewise.export.lowering.edges import Edges
from edgewise.export.lowering.flow import Flow
from edgewise.export.lowering.names import imports_for
from edgewise.export.lowering.site import Unit
from edgewise.export.lowering.variables import Variables
from edgewise.export.program import Program
from edgewise.export.syntax import Lines, block, key, literal
from edgewise.orchestrator.planning.analysis import Analysis

_VALUE = 'import type { Value } from "./edgewise/host.ts";'


def lower(analysis: Analysis, program: Program) -> dict[str, str]:
    """Gives the files by their paths, and tells `program` what they use."""
    variables = Variables(analysis.layout)
    unit = Unit(analysis, program, variables, Edges(analysis, variables))
    workflow = block("export async function workflow(run: Run, trigger: Value): Promise<Value>", Flow(unit).body())
    steps = block("export const steps: Steps =", (f"{key(name)}: {each}," for name, each in unit.steps.items()), ";")
    triggers = [
        each.trigger.model_dump(by_alias=True, exclude_none=True) | ({"nodeId": each.node_id} if each.node_id else {})
        for each in program.triggers
    ]
    definition = {"name": program.name, "kind": analysis.graph.workflow.kind, "triggers": triggers}
    files = {
        "src/workflow.ts": _module(
            "The order of the nodes. It is replayed, so all I/O and code are in steps.ts.",
            [_VALUE, 'import type { Run } from "./edgewise/run.ts";'],
            workflow,
        ),
        "src/steps.ts": _module(
            "The work of the nodes. The provider records each result.",
            [
                *(['import code from "./code.ts";'] if unit.code else []),
                'import type { Steps } from "./edgewise/attempt.ts";',
                *([_VALUE] if any(" as Value" in line for line in steps) else []),
            ],
            steps,
        ),
        "src/definition.ts": (
            'import type { Definition } from "./edgewise/host.ts";\n\n'
            f"export const definition: Definition = {literal(definition)};\n"
        ),
    }
    if unit.code:
        head = "// @ts-nocheck\n// The code in the definition, as it was written.\n\nexport default {\n"
        files["src/code.ts"] = head + "\n\n".join(unit.code) + "\n};\n"
    return files


def _module(purpose: str, imports: Lines, body: Lines) -> str:
    source = "\n".join(body)
    return "\n".join([f"// {purpose}", "", *imports, *imports_for(source), "", source, ""])
