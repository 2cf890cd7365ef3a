import pytest

from tests.support.ledger import ledger


@pytest.fixture(autouse=True)
def empty_ledger():
    ledger.reset()


@pytest.fixture(params=["live", "archived"])
def resume(request, real_stepper):
    def resume(run, still_down=(), **options):
        if request.param == "archived":
            assert real_stepper.leftovers() == []
        ledger.down, ledger.slow, ledger.calls = set(still_down), set(), []
        run.resume(**options)
        real_stepper.run_all()
        return run.wait(0)

    return resume
