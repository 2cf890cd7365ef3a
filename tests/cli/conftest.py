import json

import pytest
from click.testing import CliRunner

from edgewise.cli import main


@pytest.fixture
def cli():
    """Runs a command in this process, which is much quicker than starting one."""
    return lambda *arguments, **options: CliRunner().invoke(
        main, map(str, arguments), catch_exceptions=False, **options
    )


@pytest.fixture
def write(tmp_path):
    def write(content, name="my flöw.json"):
        data = content if isinstance(content, bytes | str) else json.dumps(content)
        path = tmp_path / "Zoë's files" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return path

    return write
