"""What a person is shown before they confirm terms, and the check that it has not changed."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from zagent.domain.core.errors import ConflictError
from zagent.domain.deals.blockers import BookingBlockers, format_own_rule
from zagent.domain.terms.terms import Terms, summarize_terms

UNSENT_COUNTER_WARNING = "Your counter is drafted and not sent. Approving discards it."
_HASH_SEPARATOR = "."


def _hash_statement(statement: str) -> str:
    return hashlib.sha256(statement.encode()).hexdigest()[:12]


def build_own_rules_digest(rules: Iterable[str]) -> str:
    """Return the `warnings_digest` of a form that shows `rules` before any terms are entered."""
    return _HASH_SEPARATOR.join(_hash_statement(format_own_rule(rule)) for rule in rules)


@dataclass(frozen=True)
class Confirmation:
    counterpart_name: str
    terms: Terms
    blockers: BookingBlockers | None = None
    """None for the brand."""
    budget_warning: str | None = None
    """None for the talent."""
    has_unsent_counter: bool = False

    @property
    def warnings(self) -> list[str]:
        return [
            *(self.blockers.list_warnings() if self.blockers else []),
            *([self.budget_warning] if self.budget_warning else []),
            *([UNSENT_COUNTER_WARNING] if self.has_unsent_counter else []),
        ]

    @property
    def warnings_digest(self) -> str:
        """One hash per statement, so that a refusal can name the statements that are new."""
        return _HASH_SEPARATOR.join(self._map_statements_by_hash())

    def _map_statements_by_hash(self) -> dict[str, str]:
        statements = (
            f"The other party is named {self.counterpart_name}.",
            f"The terms are {summarize_terms(self.terms)}.",
            *self.warnings,
        )
        return {_hash_statement(statement): statement for statement in statements}

    def needs_confirmation(self, warnings_digest: str) -> bool:
        """Return whether there is any warning besides own rules that `warnings_digest` covers."""
        shown_hashes = warnings_digest.split(_HASH_SEPARATOR)
        own_rules = set(map(format_own_rule, self.blockers.other_rules if self.blockers else ()))
        return any(
            warning not in own_rules or _hash_statement(warning) not in shown_hashes
            for warning in self.warnings
        )

    def require_shown(self, warnings_digest: str, *, allow_removed: bool = False) -> None:
        """Raise unless `warnings_digest` is current. `allow_removed` ignores removed warnings."""
        shown_hashes = set(warnings_digest.split(_HASH_SEPARATOR))
        statements = self._map_statements_by_hash()
        if added := [text for key, text in statements.items() if key not in shown_hashes]:
            raise self.build_stale_error(added)
        if not allow_removed and shown_hashes != statements.keys():
            raise self.build_stale_error([])

    def build_stale_error(self, added_statements: list[str]) -> ConflictError:
        change = (
            f"You were not shown this: {' '.join(added_statements)}"
            if added_statements
            else "A warning that you were shown no longer applies."
        )
        return ConflictError(
            f"Nothing was done. {change} Check the terms on the page, then confirm again.",
            code="stale_warnings",
            added=added_statements,
            warnings=self.warnings,
            warnings_digest=self.warnings_digest,
        )
