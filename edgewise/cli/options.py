"""Options that several commands take."""

import click

nodes_option = click.option(
    "--nodes", multiple=True, metavar="FILE", help="A file or module that declares node types. May be repeated."
)
concurrency_option = click.option(
    "--concurrency", type=click.IntRange(min=1), metavar="N", help="Processes for sync nodes. Default: one per core."
)
input_option = click.option(
    "--input", "run_input", metavar="JSON", help="The run's input, or @FILE to read it from a file."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output.")
