"""The details that identify an account on agreements and invoices."""

from typing import Annotated, Self

from pydantic import Field

from zagent.domain.core.values import Line, Prose, Value

PostalAddress = Annotated[Prose, Field(max_length=500)]


class LegalDetails(Value):
    legal_name: Annotated[Line, Field(max_length=120)] = ""
    address: PostalAddress = ""
    tax_id: Annotated[Line, Field(max_length=60)] = ""

    def list_detail_lines(self) -> list[str]:
        """Return the address and the tax id, omitting a blank one."""
        return [line for line in (self.address, self.tax_id and f"Tax ID: {self.tax_id}") if line]

    def with_defaults(self, defaults: LegalDetails) -> Self:
        """Return a copy that takes a blank `address` or `tax_id` from `defaults`."""
        return self.model_copy(
            update={
                "address": self.address or defaults.address,
                "tax_id": self.tax_id or defaults.tax_id,
            }
        )


NO_LEGAL_DETAILS = LegalDetails()


def format_party(name: str, details: LegalDetails | None) -> str:
    """Return `name`, the address and the tax id on separate lines."""
    return "\n".join([name, *(details.list_detail_lines() if details else ())])
