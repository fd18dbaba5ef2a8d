"""Who performed an action, and for which account."""

from zagent.domain.core.values import Value


class Attribution(Value):
    """The names are those at the time of the action. Both sides of a deal may see every field."""

    user_id: str | None = None
    """None for a guest, a script or a command."""
    user_name: str
    account_id: str
    account_name: str
    agency_name: str | None = None
    """Set if the user acted through an agency's grant."""

    @property
    def is_delegated(self) -> bool:
        """Whether the user and the account are different parties."""
        return self.agency_name is not None or self.user_name != self.account_name

    @property
    def label(self) -> str:
        """`Dana, for Mara`, or just `Mara` if she acted for herself."""
        if self.is_delegated:
            return f"{self.user_name}, for {self.account_name}"
        return self.account_name

    @property
    def sentence_subject(self) -> str:
        """`label`, punctuated to precede a verb."""
        return f"{self.label}," if self.is_delegated else self.label
