"""Checks that the optional dependencies which the settings require are installed."""

import shlex
import sys
from collections.abc import Mapping
from importlib.util import find_spec
lazy from importlib.metadata import requires

from zagent.domain.core.errors import InvalidError

MODULES_BY_EXTRA = {
    "postgres": ("psycopg",),
    "s3": ("boto3",),
    "stripe": ("stripe",),
    "twilio": ("twilio", "phonenumbers"),
}


class MissingExtraError(InvalidError):
    """A setting requires an extra that is not installed."""


def require_extras(variables_by_extra: Mapping[str, str]) -> None:
    """Raise one error for all missing extras, each with the variable that requires it."""
    missing_extras = [
        extra for extra in variables_by_extra if not all(map(find_spec, MODULES_BY_EXTRA[extra]))
    ]
    if missing_extras:
        causes = " ".join(
            f"{variables_by_extra[extra]} needs the {extra} extra, which is not installed."
            for extra in missing_extras
        )
        raise MissingExtraError(f"{causes} Run: {_format_install_command(missing_extras)}")


def _format_install_command(extras: list[str]) -> str:
    # The command lists the libraries, because `zagent` on PyPI is not this project and the
    # checkout or wheel that it was installed from may no longer exist.
    markers = {f"extra == '{extra}'" for extra in extras}
    entries = (entry.partition("; ") for entry in requires("zagent") or ())
    requirements = [requirement for requirement, _, marker in entries if marker in markers]
    return shlex.join([sys.executable, "-m", "pip", "install", *requirements])
