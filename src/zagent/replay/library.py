"""Loads a script from a file or from the scenarios bundled with the package."""

from pathlib import Path

from zagent.domain.core.errors import InvalidError
from zagent.replay.parser import parse_script
from zagent.replay.scanner import MAX_SCRIPT_CHARS, ScriptError
from zagent.replay.script import Script

BUNDLED_SCENARIO_DIRECTORY = Path(__file__).with_name("scenarios")


def scripts_in(directory: Path = BUNDLED_SCENARIO_DIRECTORY) -> list[Path]:
    return sorted(directory.glob("*.zas"))


def find_bundled_scenario(name: str) -> Path | None:
    stem = name.lower().removesuffix(".zas")
    return next((path for path in scripts_in() if path.stem.lower() == stem), None)


def read_script(path: Path) -> Script:
    try:
        with path.open("rb") as file:
            data = file.read(4 * MAX_SCRIPT_CHARS + 4)
        return parse_script(data.decode(), str(path))
    except OSError as error:
        raise InvalidError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line, column = data.count(b"\n", 0, error.start), data.rfind(b"\n", 0, error.start)
        location = str(path), line + 1, error.start - column
        raise ScriptError(*location, "This is not UTF-8 text.", "Save the file as UTF-8.") from None


def find_script(name_or_path: str | Path) -> Script | None:
    name = str(name_or_path)
    path = find_bundled_scenario(name)
    # An existing file, or any name written as a path, takes precedence over a bundled scenario.
    if name.lower().endswith(".zas") or "/" in name or (len(name) < 200 and Path(name).is_file()):
        path = Path(name)
    return read_script(path) if path else None


def load_script(name_or_path: str | Path) -> Script:
    if script := find_script(name_or_path):
        return script
    names = ", ".join(path.stem for path in scripts_in())
    raise InvalidError(
        f"No scenario is named '{name_or_path}'. Give a .zas file, or one of: {names}."
    )
