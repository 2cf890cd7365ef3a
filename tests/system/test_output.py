"""What nodes print on a real worker."""

from tests.conftest import SECRET
from tests.support.graphs import flow, n
from tests.support.waiting import until

NODES = """
import logging, os, sys, threading
from edgewise import node

TOKEN = os.environ["EDGEWISE_SECRET_TOKEN"]
own = logging.getLogger("own")
own.addHandler(logging.StreamHandler(sys.stdout))
own.propagate = False
print("import", TOKEN)

def fail(lane):
    raise ValueError(f"{lane} thread {TOKEN}")

def talk(lane):
    print(lane, "print", TOKEN)
    print(lane, "original", TOKEN, file=sys.__stderr__)
    sys.stdout.buffer.write(f"{lane} buffer {TOKEN}\\n".encode())
    for piece in (f"{lane} split {TOKEN[:5]}", *TOKEN[5:], "\\n"):
        print(piece, end="", file=sys.stderr, flush=True)
    own.warning("%s handler %s", lane, TOKEN)
    thread = threading.Thread(target=fail, args=[lane])
    thread.start()
    thread.join()
    print(lane, "unfinished", TOKEN[:5], end="")

@node("talk.process")
def in_process():
    talk("process")

@node("talk.async")
async def in_loop():
    talk("async")
"""


def test_output_is_masked_in_both_lanes_and_none_is_lost(deployment, tmp_path):
    (tmp_path / "talking.py").write_text(NODES)
    worker = deployment.worker(nodes=tmp_path / "talking.py")
    for lane in ("process", "async"):
        assert deployment.client.enqueue(flow(n("a", f"talk.{lane}"))).wait(30).status == "succeeded"
        until(lambda lane=lane: f"{lane} unfinished {SECRET[:5]}" in worker.log.read_text())
        for way in ("print", "original", "buffer", "split", "handler", "thread"):
            assert f"{lane} {way} ***\n" in worker.log.read_text()
    assert "import ***" in worker.log.read_text()
    assert SECRET not in worker.log.read_text()
