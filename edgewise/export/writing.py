"""Writing a project into a folder that may hold an earlier export, or someone's own work."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from edgewise.orchestrator.errors import InvalidInput

_MANIFEST = ".edgewise-export"


def write(files: Mapping[str, str], folder: Path, force: bool = False) -> None:
    """Replaces an earlier export. Unless forced, it writes nothing if a file that it did not make is in the way."""
    try:
        _write({path: text.encode() for path, text in files.items()}, folder, force)
    except OSError as error:
        raise InvalidInput(f"cannot write {error.filename}: {error.strerror}") from None


def _write(files: dict[str, bytes], folder: Path, force: bool) -> None:
    manifest = folder / _MANIFEST
    recorded = manifest.read_text(errors="replace").split() if manifest.exists() else []
    present = [*(folder / path for path in files), *folder.glob("src/**/*.ts"), *folder.glob("wrangler.*")]
    contents = {file.relative_to(folder).as_posix(): file.read_bytes() for file in present if file.exists()}
    ours = {path for path, data in contents.items() if _digest(path, data) in recorded}
    in_the_way = [path for path in files if path in contents and path not in ours and contents[path] != files[path]]
    if in_the_way and not force:
        names = ", ".join(in_the_way)
        raise InvalidInput(f"{folder} has its own or changed {names}; choose another folder, or overwrite with --force")
    for path in ours - files.keys():
        (folder / path).unlink()
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    manifest.write_text("".join(f"{_digest(*each)}\n" for each in files.items()))


def _digest(path: str, data: bytes) -> str:
    """Git on Windows may have changed the line ends."""
    return hashlib.sha256(path.encode() + b"\0" + data.replace(b"\r\n", b"\n")).hexdigest()[:16]
