import httpx2
import pytest

from tests.support.deployment import Deployment

HOOK_SECRET = "hook-secret-1234"


@pytest.fixture(scope="package")
def served(tmp_path_factory):
    deployment = Deployment(tmp_path_factory.mktemp("served"), redis_settings=("--appendonly", "yes"))
    deployment.worker()
    yield deployment
    deployment.close()


@pytest.fixture(scope="package")
def api(served):
    with served.server(env={"EDGEWISE_SECRET_HOOK": HOOK_SECRET}) as api:
        yield api


@pytest.fixture
def stranger(api):
    with httpx2.Client(base_url=api.base_url, trust_env=False, timeout=30) as stranger:
        yield stranger
