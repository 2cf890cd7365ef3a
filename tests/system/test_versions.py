"""Deploying a new major version of a node type, and starting saved workflows while SQL is down."""

from contextlib import closing

from tests.support import versioned
from tests.support.deployment import Deployment, PostgresServer, edgewise, kill_tree
from tests.support.graphs import chain, flow, n
from tests.support.waiting import until

PAY = n("p", "versioned.pay")
EVERY_SECOND = n("t", "trigger.cron", expression="* * * * * *")


def worker_with(deployment, majors):
    return deployment.worker(nodes=versioned.__file__, env={"PAY_MAJORS": majors})


def live_runs_of(deployment, name):
    """Without SQL."""
    return list(deployment.client._engine.live.summaries("succeeded", name))


def test_runs_and_schedules_keep_their_major_through_a_deploy(deployment):
    client = deployment.client
    worker_with(deployment, "1")
    client.save(chain(EVERY_SECOND, PAY, name="ticking"))
    earlier = client.enqueue_many(chain(n("w", "wait_for_event", eventType="go"), PAY), range(20))
    worker_with(deployment, "2")
    later = client.enqueue_many(flow(PAY), range(20))
    retried = client.enqueue_many(flow(n("r", "versioned.only_in_1", {"retries": 1})), range(20))
    for run in earlier:
        run.send_event("go")
    assert {run.wait(30).output for run in earlier} == {"100 cents"}
    assert {run.wait(30).output for run in later} == {"1 dollars"}
    assert {run.wait(30).output for run in retried} == {2}
    tick = until(lambda: [each for each in client.list(workflow="ticking") if each.id > later[-1].id])[0]
    assert client.run(tick.id).wait(30).output == "100 cents"


def test_a_run_whose_major_no_worker_has_waits_and_says_so(deployment):
    old = worker_with(deployment, "1")
    deployment.client.save(flow(PAY, name="w"))
    kill_tree(old)
    deployment.redis.client.delete("edgewise:workers", *deployment.redis.client.keys("edgewise:plan:*"))
    worker_with(deployment, "2")
    run = deployment.client.enqueue("w")
    until(lambda: deployment.redis.client.llen("edgewise.default/versioned.pay#1.process"))
    assert run.snapshot().waiting_for == ["a worker with version 1 of the node type 'versioned.pay'"]
    report = " ".join(edgewise("doctor", env=deployment.env).stdout.split())
    assert "no worker has version 1 of the node type 'versioned.pay', used by 'w'" in report
    assert "1 ready node(s) wait on the queue 'default', for a worker with version 1" in report
    worker_with(deployment, "1 2")
    assert (run.wait(30).output, run.wait().nodes["p"].attempts) == ("100 cents", 1)


def test_schedules_go_on_and_a_child_waits_quietly_while_sql_is_down(tmp_path, postgres):
    with (
        closing(PostgresServer()) as database,
        closing(Deployment(tmp_path, database_url=database.new_database())) as deployment,
    ):
        redis = deployment.redis.client
        first = deployment.worker()
        for name in ("expired", "kept"):
            deployment.client.save(flow(EVERY_SECOND, name=name))
        until(lambda: redis.hexists("edgewise:current-triggers", ""))
        kill_tree(first)
        database.stop()
        redis.hdel("edgewise:current", "expired")
        fired = {name: len(live_runs_of(deployment, name)) for name in ("expired", "kept")}

        deployment.worker()
        parent = deployment.client.enqueue(flow(n("c", "sub_workflow", workflowId="expired")), 1)
        until(lambda: len(live_runs_of(deployment, "kept")) >= fired["kept"] + 4)
        assert parent.snapshot().finished_at is None

        database.start()
        assert parent.wait(30).status == "succeeded"
        assert [event.type for event in parent.events()].count("node.started") == 1
        until(lambda: [each for each in deployment.client.list(workflow="expired") if each.id > parent.id][1:])
