"""Who owes a talent, or an agency's talents, how much, and how late it is."""

from dataclasses import dataclass
from datetime import date

from zagent.actions.billing.payouts import authorize_issuer
from zagent.actions.core.authorization import Actor
from zagent.domain.billing.receivables import AgedBalance, Receivable
from zagent.domain.core.values import sanitize_text
from zagent.store.core.paging import Page
from zagent.store.core.transaction import Transaction
from zagent.store.queries import receivables


@dataclass(frozen=True)
class Receivables:
    as_of: date
    totals: list[AgedBalance]
    brand_page: Page[AgedBalance]
    invoice_page: Page[Receivable]


def load_receivables(
    tx: Transaction,
    actor: Actor,
    brand_id: str = "",
    page_number: int = 1,
    brand_page_number: int = 1,
) -> Receivables:
    account, brand_id = authorize_issuer(tx, actor).account, sanitize_text(brand_id)
    return Receivables(
        tx.now.date(),
        *receivables.sum_receivables(tx, account, brand_id, brand_page_number),
        receivables.paginate_receivables(tx, account, brand_id, page_number),
    )
