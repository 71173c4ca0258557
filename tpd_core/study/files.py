"""Finds the files that a study names."""

from pathlib import Path

_HERE = Path(__file__).parent
_IN_WHEEL, _IN_CHECKOUT = _HERE / "workflows", _HERE.parents[1] / "workflows" / "api"
BUNDLED_WORKFLOWS = _IN_WHEEL if any(_IN_WHEEL.glob("*.json")) else _IN_CHECKOUT


def file_beside(other: Path, name: str, suffixes: tuple[str, ...]) -> Path:
    """A stranger's study must not send this machine's other files to a server or a judge."""
    folder, path = other.parent.resolve(), other.parent / name.replace("\\", "/")
    target = path.resolve()
    if not target.is_relative_to(folder) or any(part.startswith(".") for part in target.relative_to(folder).parts):
        raise ValueError(f"{name} is hidden or outside the folder of {other.name}; copy it there.")
    if target.suffix.lower() not in suffixes or not target.is_file():
        raise ValueError(f"there is no {' or '.join(suffixes)} file {name!r} in {folder}.")
    return path


def bundled_workflow(name: str) -> Path | None:
    return {path.stem: path for path in BUNDLED_WORKFLOWS.glob("*.json")}.get(name)
