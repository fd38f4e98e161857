"""Finds the shipped models, configs and MJCF, in a checkout or in an installed package."""

from pathlib import Path

from zs_robot.errors import InputError


def share_directory() -> Path:
    """The folder that holds `config/`, `models/` and `sim/`."""
    parents = Path(__file__).resolve().parents
    for folder in [parents[1], *(prefix / "share" / "zs_robot" for prefix in parents)]:
        if (folder / "package.xml").is_file() and (folder / "sim").is_dir():
            return folder
    raise InputError("the share/zs_robot folder is missing: install the package again")


def find_robot(name_or_path: str | Path) -> Path:
    """The YAML file of a shipped robot, or the given path."""
    shipped = {path.stem: path for path in share_directory().glob("config/robots/*.yaml")}
    return _find("robot", name_or_path, shipped)


def find_world(name_or_path: str | Path) -> Path:
    """The YAML file of a shipped world, or the given path."""
    shipped = {path.stem: path for path in share_directory().glob("config/worlds/*.yaml")}
    return _find("world", name_or_path, shipped)


def find_model(name_or_path: str | Path) -> Path:
    """The folder of a shipped model, or the given path."""
    manifests = share_directory().glob("models/*/manifest.json")
    return _find("model", name_or_path, {path.parent.name: path.parent for path in manifests})


def _find(what: str, name_or_path: str | Path, shipped: dict[str, Path]) -> Path:
    if isinstance(name_or_path, str) and name_or_path in shipped:
        return shipped[name_or_path]
    path = Path(name_or_path).expanduser()
    if not path.exists():
        names = ", ".join(sorted(shipped))
        raise InputError(f"no {what} '{name_or_path}': give a path, or one of: {names}")
    return path
