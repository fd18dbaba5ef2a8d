"""Form parsing that retains the raw input, so that an invalid form can be re-rendered."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from fastapi import Depends, Request
from pydantic import BaseModel, ValidationError

from zagent.domain.core.amounts import parse_amount
from zagent.domain.core.errors import ConflictError, ForbiddenError, InvalidError, RateLimitedError
from zagent.domain.core.values import sanitize_text
from zagent.web.page_account import record_form_fields

MAX_FIELDS = 2000
FORM_ERRORS = InvalidError, ConflictError, ForbiddenError, RateLimitedError
"""The errors for which a page shows its form again, with the reason and the input."""
_ROW_FIELD_PATTERN = re.compile(r"(\w+)\.(0|[1-9][0-9]{0,3})")
_LOCAL_PATH_PATTERN = re.compile(r"/(?![/\\])[^\x00-\x20\\]{0,2000}")


def sanitize_redirect_path(path: str | None, default: str = "/dashboard") -> str:
    """Return `path` if it is a path on this site, otherwise `default`."""
    return path if path and _LOCAL_PATH_PATTERN.fullmatch(path) else default


class FormState:
    """Raw form values and their validation errors.

    The `parse_*` methods return None for a blank field. They also return None for an invalid field,
    and record a message in `errors`.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self._values: dict[str, list[str]] = {}
        self.errors: dict[str, str] = {}
        for name, value in pairs:
            self.add_value(name, value)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def add_value(self, name: str, value: object) -> None:
        text = "" if value is None else sanitize_text(str(value)).replace("\r\n", "\n").strip()
        self._values.setdefault(name, []).append(text)

    def list_values(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def get_text(self, name: str) -> str:
        return next(iter(self.list_values(name)), "")

    def list_lines(self, name: str) -> list[str]:
        return [line.strip() for line in self.get_text(name).splitlines() if line.strip()]

    def list_row_indexes(self, *names: str) -> list[int]:
        """Return, sorted, each index n for which some `<name>.<n>` field is not blank."""
        matches = (
            _ROW_FIELD_PATTERN.fullmatch(field) for field in self._values if self.get_text(field)
        )
        return sorted({int(match[2]) for match in matches if match and match[1] in names})

    def parse_integer(self, name: str) -> int | None:
        raw_value = self.get_text(name)
        if re.fullmatch(r"\d{1,10}", raw_value):
            return int(raw_value)
        if raw_value:
            self.errors[name] = "Write a whole number, such as 30."
        return None

    def parse_percent(self, name: str) -> float | None:
        raw_value = self.get_text(name)
        if match := re.fullmatch(r"\+?(\d{1,6}(?:\.\d{1,6}|,\d\d?)?) ?%?", raw_value):
            return float(match[1].replace(",", "."))
        if raw_value:
            self.errors[name] = "Write a percentage, such as 25 or 12.5."
        return None

    def parse_amount(self, name: str, currency: str | None) -> int | None:
        try:
            return (
                parse_amount(self.get_text(name), currency).amount if self.get_text(name) else None
            )
        except InvalidError as error:
            self.errors[name] = error.detail
            return None

    def require_field(self, name: str, message: str) -> None:
        """Record `message` as the error of field `name` if the field is blank."""
        if not self.get_text(name):
            self.errors[name] = message

    def parse_version(self) -> int:
        """Return the version of the record that the form was rendered from."""
        version = self.parse_integer("version")
        if version is None or version >= 2**31:
            raise InvalidError("The form does not say which version it is about. Reload the page.")
        return version

    def build_model[M: BaseModel](
        self, model: type[M], data: Mapping[str, Any], field_names: Mapping[str, str] | None = None
    ) -> M:
        """Validate `data` as `model`. If any field is invalid, fill `errors` and raise.

        `field_names` maps a path in `data`, such as `rates.0`, to its form field where the names
        differ.
        """
        field_names = field_names or {}
        try:
            instance = model.model_validate(data)
        except ValidationError as error:
            for error_details in error.errors():
                location = [str(part) for part in error_details["loc"]]
                paths = (
                    ".".join(location[:length]) for length in range(len(location), 0, -1) or [0]
                )
                name = next(
                    (field_names[path] for path in paths if path in field_names),
                    "".join(location[:1]),
                )
                self.errors.setdefault(name, _format_validation_message(error_details["msg"]))
        if self.errors:
            raise InvalidError(" ".join(dict.fromkeys(self.errors.values())), code="form")
        return instance


def _format_validation_message(pydantic_message: str) -> str:
    message = re.sub(r"^Value error, | after validation", "", pydantic_message)
    message = re.sub(r"^(Input|String|Tuple|Value) should", "This should", message)
    message = message.replace("due_on is before starts_on", "the due date is before the start date")
    message = re.sub(r"^payment_schedule sums", "the instalments sum", message)
    if message.startswith("the instalments sum"):
        message = re.sub(r" \(\d+\)", "", message)  # Minor units are for API callers.
    return f"{message[0].upper()}{message[1:].rstrip('.')}."


async def _parse_request_form(request: Request) -> FormState:
    async with request.form(max_fields=MAX_FIELDS) as form:
        record_form_fields(request, form)
        return FormState(
            (name, value) for name, value in form.multi_items() if isinstance(value, str)
        )


SubmittedForm = Annotated[FormState, Depends(_parse_request_form)]
