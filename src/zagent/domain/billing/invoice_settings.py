"""An issuer's invoice settings and standing attachments."""

from dataclasses import dataclass

DEFAULT_INVOICE_PREFIX = "INV-"
CREDIT_NOTE_PREFIX = "CN-"
MAX_ATTACHMENT_COUNT = 3
MAX_ATTACHMENT_BYTES = 3 << 20


@dataclass(slots=True)
class InvoiceSettings:
    account_id: str
    prefix: str = DEFAULT_INVOICE_PREFIX
    sends_automatically: bool = False
    reply_email: str | None = None


@dataclass(frozen=True, slots=True)
class InvoiceAttachment:
    """A file, such as a tax form, that is emailed with each of the issuer's invoices."""

    id: str
    account_id: str
    name: str
    size: int


def format_document_number(prefix: str, sequence_number: int) -> str:
    return f"{prefix}{sequence_number:04}"
