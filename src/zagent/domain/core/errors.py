"""User-facing errors. Each message names the cause and, if there is one, the remedy."""

from typing import Any

from pydantic import ValidationError


class ProblemError(Exception):
    status = 400
    code = "bad_request"

    def __init__(self, detail: str, *, code: str | None = None, **extra: Any) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.extra = extra


class UnauthenticatedError(ProblemError):
    status = 401
    code = "unauthenticated"


class ForbiddenError(ProblemError):
    status = 403
    code = "forbidden"


class NotFoundError(ProblemError):
    """Also raised for a resource that exists but belongs to another account."""

    status = 404
    code = "not_found"

    def __init__(self, resource_name: str) -> None:
        super().__init__(f"No such {resource_name}.")


class ConflictError(ProblemError):
    status = 409
    code = "conflict"


class TooLargeError(ProblemError):
    status = 413
    code = "too_large"


class InvalidError(ProblemError):
    status = 422
    code = "invalid"


class RateLimitedError(ProblemError):
    status = 429
    code = "rate_limited"


class UnavailableError(ProblemError):
    status = 503
    code = "unavailable"


class TransientError(UnavailableError):
    """A gateway failure that can clear, so the job is retried with backoff."""

    def __init__(
        self, detail: str, *, code: str | None = None, max_retry_seconds: int | None = None
    ) -> None:
        super().__init__(detail, code=code)
        self.max_retry_seconds = max_retry_seconds
        """Replaces the worker's limit on the backoff delay."""


class PermanentError(InvalidError):
    """A gateway failure that a retry would repeat. The caller notifies a person and continues."""


def format_validation_error(error: ValidationError) -> str:
    return format_field_errors(error.errors())


def _is_negative_integer(value: object) -> bool:
    return isinstance(value, int) and -(2**63) <= value < 0


def format_field_errors(errors: Any) -> str:
    """Format up to eight errors as `field: message`, echoing only a negative input."""
    lines = []
    for error in list(errors)[:8]:
        field_path = ".".join(str(part)[:60] for part in error["loc"] if part != "body")
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            message = "unknown field"
        elif error["type"] == "greater_than_equal" and _is_negative_integer(error.get("input")):
            message += f", not {error['input']}"
        lines.append(f"{field_path}: {message}" if field_path else message)
    return "; ".join(lines).encode(errors="replace").decode()
