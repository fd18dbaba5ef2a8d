"""What a talent, or an agency's roster, has recorded about one brand."""

from dataclasses import dataclass
from datetime import date

from zagent.domain.channels.fraud_signs import get_address_domain, is_free_mail_domain

MAX_LISTED_DEALS = 5
MAX_LISTED_CONTACTS = 5


@dataclass(frozen=True, slots=True)
class BrandContact:
    name: str
    email: str | None
    """None unless they wrote from this address, and it was verified."""


@dataclass(frozen=True, slots=True)
class PastDeal:
    offer_id: str
    room_id: str
    talent_name: str
    brand_name: str
    package: str
    currency: str | None
    fee: int | None
    booked_on: date
    days_late: int | None
    """Of its latest-paid invoice. None if none is paid or overdue."""


@dataclass(frozen=True, slots=True)
class BrandHistory:
    brand_name: str
    domains: list[str]
    contacts: list[BrandContact]
    booked_count: int
    last_deals: list[PastDeal]
    """The newest first."""
    invoice_count: int
    """The invoices that are paid or overdue."""
    late_invoice_count: int
    max_days_late: int
    overdue_amounts: dict[str, int]
    """The unpaid balance past its due date, by currency."""


def find_company_domain(address: str) -> str | None:
    """Return the domain of `address`, or None if anyone can register an address there."""
    domain = get_address_domain(address)
    return None if not domain or is_free_mail_domain(domain) else domain
