"""The triggers of a workflow: the IR's own, and its trigger nodes."""

from typing import Any

from pydantic import ValidationError

from edgewise.orchestrator.definitions.ir import UNNAMED, is_blank
from edgewise.orchestrator.definitions.problems import Problem
from edgewise.orchestrator.definitions.triggers import HttpTrigger
from edgewise.orchestrator.planning.graph import Graph, Vertex
from edgewise.orchestrator.views import WorkflowTrigger


def triggers_of(graph: Graph) -> list[WorkflowTrigger]:
    workflow = graph.workflow
    found = [
        WorkflowTrigger.model_validate({"nodeId": vertex.node.id, "trigger": {**_given(vertex), "type": kind}})
        for vertex in graph.by_id.values()
        if (kind := vertex.behaviour.trigger) and not vertex.incoming
    ]
    if workflow.trigger:  # An editor may export a trigger both ways, and it is still one.
        twin = next((each for each in found if each.trigger.type == workflow.trigger.type), None)
        if (
            twin
            and twin.trigger.model_dump(exclude_none=True).items()
            <= workflow.trigger.model_dump(exclude_none=True).items()
        ):
            twin.trigger = workflow.trigger
        else:
            found.append(WorkflowTrigger(trigger=workflow.trigger))
    for each in found:
        if isinstance(each.trigger, HttpTrigger) and not each.trigger.path:
            path = f"/hooks/{workflow.metadata.name or UNNAMED}"
            try:
                each.trigger = HttpTrigger.model_validate({**dict(each.trigger), "path": path})
            except ValidationError:
                place = ("nodes", graph.by_id[each.node_id].position) if each.node_id else ("trigger",)
                message = f"the workflow's name does not make a webhook path ({path!r}), so the trigger needs a path"
                graph.problems.append(Problem("invalid_params", place, message))
    return found


def _given(vertex: Vertex) -> dict[str, Any]:
    return {key: value for key, value in vertex.node.data.items() if not is_blank(value)}
