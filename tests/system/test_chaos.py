import subprocess
import sys
from pathlib import Path

import pytest


def chaos(arguments):
    command = [sys.executable, "-m", "chaos", *arguments.split()]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


@pytest.mark.timeout(400)
def test_no_run_is_lost_under_one_fault_of_each_kind(postgres):
    result = chaos("--runs 1400 --faults 14 --sql-down 15")
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_driver_fails_when_recovery_is_switched_off(postgres):
    result = chaos(
        "--runs 400 --faults 2 --only kill_all_workers lose_messages --sql-down 0 --patience 20 --no-recovery"
    )
    assert (result.returncode, "has not ended" in result.stdout) == (1, True), result.stdout + result.stderr
