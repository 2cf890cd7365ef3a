"""Commands that run a part of a deployment."""

import click

from edgewise.cli.common import concurrency_option, nodes_option


@click.command()
@nodes_option
@concurrency_option
def worker(nodes: tuple[str, ...], concurrency: int | None) -> None:
    """Run nodes for the deployment that EDGEWISE_REDIS_URL and EDGEWISE_DATABASE_URL name.

    Ctrl-C or SIGTERM lets running nodes finish. A second one stops them, and other workers run them again.
    """
    import logging
    import signal

    from edgewise.orchestrator.settings import Deployment, slice_ms
    from edgewise.orchestrator.state.connection import without_password
    from edgewise.workers.options import WorkerOptions
    from edgewise.workers.processes import set_up_logging
    from edgewise.workers.supervisor import Supervisor

    deployment = Deployment.locate()
    options = WorkerOptions(deployment.redis_url, deployment.database_url, list(nodes), concurrency, slice_ms())
    set_up_logging(options)
    supervisor = Supervisor(options)

    def on_ready() -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: supervisor.drain())
        urls = map(without_password, (deployment.redis_url, deployment.database_url))
        logging.getLogger("edgewise.worker").info("ready, on %s and %s", *urls)

    supervisor.run(on_ready)
