"""`branch`, `parallel`, `race` and `try_catch`."""

from collections.abc import Iterable

from edgewise.export.lowering.arms import ArmCode, ArmWriter
from edgewise.export.lowering.expressions import Translator
from edgewise.export.lowering.site import Site
from edgewise.export.syntax import Lines, block, clauses, indented, literal, string
from edgewise.orchestrator.planning.layout import Region


def _arms(site: Site) -> list[Region]:
    return site.unit.analysis.layout.arms[site.vertex]


def _passing_on_break(flag: str, arms: Iterable[ArmCode], lines: Lines) -> Lines:
    if not any(arm.may_break for arm in arms):
        return lines
    return [f"let {flag} = false;", *lines, f"if ({flag}) throw new Break();"]


def branch(site: Site, writer: ArmWriter) -> Lines:
    def choice(write: Translator) -> str:
        choices, otherwise = [], "null"
        for each in site.written("branches"):
            if not each["condition"]:
                otherwise = string(each["label"])
                break
            choices.append(f"{write.test(each['condition'])} ? {string(each['label'])}")
        return ("\n  : " if choices[1:] else " : ").join([*choices, otherwise])

    lines: Lines = []
    chosen, flag = (
        site.define("arm", site.evaluate(choice), lines),
        site.unit.variables.constant(f"{site.output} broke"),
    )
    arms = {region: writer.arm(region, site.run, site.input) for region in _arms(site)}
    cases = [
        (
            f"{'else ' if position else ''}if ({chosen} === {string(region.arm.label)})",
            [*arm.until_break(flag), f"{site.output} = {arm.result if region.members else site.input};"],
        )
        for position, (region, arm) in enumerate(arms.items())
    ]
    unchanged = [f"{site.output} = {site.input};"]
    lines += clauses(*cases, ("else", unchanged)) if cases else unchanged
    lines += [line for region in arms for line in site.unit.edges.leave(region)]
    return _passing_on_break(flag, arms.values(), lines)


def _function(site: Site, arm: ArmCode) -> Lines:
    return indented(block(f"async ({site.run}) =>", arm.as_function_body(), ","))


def parallel(site: Site, writer: ArmWriter) -> Lines:
    arms = [writer.arm(region, site.run, site.input, certain_times=1) for region in _arms(site)]
    ending, may_break = site.unit.variables.constant(f"{site.output} arms"), any(arm.may_break for arm in arms)
    lines = [f"const {ending} = await {site.run}.parallel(["]
    lines += [line for arm in arms for line in _function(site, arm)]
    lines += ["]);", f"{site.output} = {{ results: {ending}.results }};"]
    for position, region in enumerate(_arms(site)):
        lines += site.unit.edges.leave(region, f"{ending}.ended({position})" if may_break else None)
    return [*lines, f"if ({ending}.broke) throw new Break();"] if may_break else lines


def race(site: Site, writer: ArmWriter) -> Lines:
    regions = {region.entries[0].target.node.id: region for region in _arms(site)}
    arms = {first: writer.arm(region, site.run, site.input) for first, region in regions.items()}
    ending = site.unit.variables.constant(f"{site.output} arms")
    lines = [f"const {ending} = await {site.run}.race({literal(list(arms))}, ["]
    lines += [line for arm in arms.values() for line in _function(site, arm)]
    lines += ["]);", f"{site.output} = {{ winner: {ending}.winner, result: {ending}.result }};"]
    for first, region in regions.items():
        lines += site.unit.edges.leave(region, f"{ending}.winner === {string(first)}")
    return [*lines, f"if ({ending}.broke) throw new Break();"] if any(a.may_break for a in arms.values()) else lines


def try_catch(site: Site, writer: ArmWriter) -> Lines:
    regions, variables = {region.arm.label: region for region in _arms(site)}, site.unit.variables
    result, error, flag = (variables.constant(f"{site.output} {each}") for each in ("result", "error", "broke"))
    arms = [writer.arm(regions["try"], site.run, site.input)]
    parts = [("try", [*arms[-1].until_break(flag), f"{result} = {arms[-1].result};"])]
    if region := regions.get("catch"):
        variables.of_arms[region] = {"err": error}
        caught = [f"{error} = {site.run}.caught(thrown);"]
        arms.append(writer.arm(region, site.run, site.define("caught", f"{{ error: {error} }}", caught)))
        parts.append(("catch (thrown)", [*caught, *arms[-1].until_break(flag), f"{result} = {arms[-1].result};"]))
    if region := regions.get("finally"):
        arms.append(writer.arm(region, site.run, site.input, certain_times=1))
        parts.append(
            ("finally", block(f"await {site.run}.shielded(async ({site.run}) =>", arms[-1].until_break(flag), ");"))
        )

    lines = [f"let {result}: Value = null, {error}: Value = null;", *(clauses(*parts) if parts[1:] else parts[0][1])]
    lines.append(f"{site.output} = {{ result: {result}, error: {error} }};")
    for label, region in regions.items():
        lines += site.unit.edges.leave(region, f"!{error}" if label == "try" and "catch" in regions else None)
    return _passing_on_break(flag, arms, lines)
