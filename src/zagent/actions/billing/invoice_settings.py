"""An issuer's numbering, automatic sending and standing attachments."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field, field_validator

from zagent.actions.accounts.legal_details import can_edit_legal_details
from zagent.actions.core.authorization import AccountAccess, Actor, authorize_account
from zagent.domain.accounts.accounts import Email
from zagent.domain.assets.assets import sanitize_filename
from zagent.domain.billing.invoice_settings import (
    CREDIT_NOTE_PREFIX,
    DEFAULT_INVOICE_PREFIX,
    MAX_ATTACHMENT_BYTES,
    MAX_ATTACHMENT_COUNT,
    InvoiceAttachment,
    format_document_number,
)
from zagent.domain.core.errors import (
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    TooLargeError,
)
from zagent.domain.core.values import Value
from zagent.store.accounts import accounts
from zagent.store.billing import invoice_settings, invoices
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction

INVOICE_SETTINGS_PATH = "/account/invoicing"


class InvoiceSettingsChanges(Value):
    """An omitted field is unchanged."""

    prefix: Annotated[str, Field(max_length=20)] = DEFAULT_INVOICE_PREFIX
    next_number: Annotated[int, Field(strict=True, ge=1, le=10**9)] | None = None
    sends_automatically: bool = False
    reply_email: Email | None = None

    @field_validator("prefix")
    @classmethod
    def _validate_prefix(cls, prefix: str) -> str:
        is_valid = prefix.isascii() and all(char.isalnum() or char in "-_/" for char in prefix)
        # A final digit would let two prefixes produce one number.
        if not is_valid or prefix[-1:].isdigit():
            raise ValueError(
                f"the prefix {prefix!r} may have only letters, digits, -, _ and /, and may not "
                "end in a digit"
            )
        if prefix.upper() == CREDIT_NOTE_PREFIX:
            raise ValueError(f"the prefix {prefix!r} is reserved for credit notes")
        return prefix


@dataclass(frozen=True)
class InvoiceSettingsView:
    prefix: str
    next_number: int
    sends_automatically: bool
    reply_email: str | None
    attachments: list[InvoiceAttachment]
    can_edit: bool


def _authorize_issuer(tx: Transaction, actor: Actor, audit_action: str | None) -> AccountAccess:
    """With an `audit_action`, require a caller who may edit the settings, and lock the account."""
    access = authorize_account(tx, actor, audit_action)
    if access.account.role not in ("talent", "agency"):
        raise ForbiddenError("Only talent and agency accounts issue invoices.")
    if audit_action:
        access.require_permission("person")
        accounts.get_or_raise(tx, access.account.id, lock=True)
        if not can_edit_legal_details(tx, access):
            raise ForbiddenError(
                f"Only an owner of {access.account.name} can change its invoice settings.",
                code="needs_owner",
            )
    return access


def get_invoice_settings(tx: Transaction, actor: Actor) -> InvoiceSettingsView:
    access = _authorize_issuer(tx, actor, None)
    settings = invoice_settings.load_invoice_settings(tx, access.account.id)
    return InvoiceSettingsView(
        settings.prefix,
        invoices.get_last_invoice_number(tx, access.account.id) + 1,
        settings.sends_automatically,
        settings.reply_email,
        invoice_settings.list_attachments(tx, access.account.id),
        can_edit_legal_details(tx, access),
    )


def set_invoice_settings(
    tx: Transaction, actor: Actor, changes: InvoiceSettingsChanges
) -> InvoiceSettingsView:
    issuer_id = _authorize_issuer(tx, actor, "changed the invoice settings").account.id
    # Allocating locks the sequence, so that no invoice is issued during the check.
    allocated_number = invoices.allocate_number(tx, issuer_id, "invoice")
    next_number = changes.next_number or allocated_number
    settings = replace(
        invoice_settings.load_invoice_settings(tx, issuer_id),
        **changes.model_dump(exclude_unset=True, exclude={"next_number"}),
    )
    highest_number = invoices.find_highest_invoice_number(tx, issuer_id, settings.prefix)
    if next_number <= highest_number:
        raise InvalidError(
            f"The next number cannot be {next_number}: invoice "
            f"{format_document_number(settings.prefix, highest_number)} has been issued. "
            f"Use {highest_number + 1} or higher, or another prefix.",
            code="number_used",
        )
    invoices.set_last_invoice_number(tx, issuer_id, next_number - 1)
    invoice_settings.save_invoice_settings(tx, settings)
    return get_invoice_settings(tx, actor)


def add_attachment(
    tx: Transaction, actor: Actor, filename: str | None, content: bytes
) -> InvoiceAttachment:
    issuer_id = _authorize_issuer(tx, actor, "added an invoice attachment").account.id
    name = sanitize_filename(filename)
    if len(content) > MAX_ATTACHMENT_BYTES:
        raise TooLargeError(f"{name} is larger than the limit of {MAX_ATTACHMENT_BYTES >> 20} MB.")
    if not content.startswith(b"%PDF-"):
        raise InvalidError(f"{name} is not a PDF. Only PDFs are attached to invoices.")
    name = name if name.lower().endswith(".pdf") else f"{name}.pdf"
    attachments = invoice_settings.list_attachments(tx, issuer_id)
    # A repeated upload returns the stored attachment, so that invoices do not carry it twice.
    for stored in attachments:
        if (
            stored.name == name
            and invoice_settings.load_attachment_content(tx, stored.id) == content
        ):
            return stored
    if len(attachments) >= MAX_ATTACHMENT_COUNT:
        raise ConflictError(
            f"The limit is {MAX_ATTACHMENT_COUNT} attachments. Remove one first.",
            code="too_many_attachments",
        )
    attachment = InvoiceAttachment(generate_id("ia"), issuer_id, name, len(content))
    invoice_settings.insert_attachment(tx, attachment, content)
    return attachment


def remove_attachment(tx: Transaction, actor: Actor, attachment_id: str) -> None:
    issuer_id = _authorize_issuer(tx, actor, "removed an invoice attachment").account.id
    attachment = invoice_settings.attachments.get(tx, attachment_id)
    if attachment is None or attachment.account_id != issuer_id:
        raise NotFoundError("attachment")
    invoice_settings.attachments.delete(tx, attachment)
