"""An independent model of one deal room, written from the design.

It receives the users' actions and the visitor pane's messages in commit order, and raises
`BrokenPromiseError` at the first one that the talent's instructions do not allow.
"""

from dataclasses import dataclass

from tests.promises import reference_rules as rules
from tests.promises.errors import assert_promise


@dataclass(frozen=True)
class Consent:
    """What a user on the host side was shown when they confirmed, and what they may do."""

    can_loosen: bool
    brand_name: str = ""
    warning_text: str | None = ""
    """None for an API call that excepts every rule that is broken at that time."""


@dataclass
class _RuleException:
    terms: dict
    rule_names: set
    is_bound_to_version: bool = False


class ReferenceDeal:
    def __init__(self, brand_name, state_counts):
        self.brand_name, self._state_counts = brand_name, state_counts
        self.mandates = []
        """Each mandate that was in force during the current step. Any of them may have applied."""
        self._is_paused, self._pending_request_seqs = False, set()
        self._is_reviewed, self._released_texts, self._released_verdicts = False, [], []
        self._last_verdict = None
        self.reset_deal()

    def reset_deal(self):
        self._deal_mandate = self._ended_deal_mandate = None
        self._counter = self._talent_terms = self._owner_minimum = None
        self._declined_terms, self._accepted_clauses, self._exceptions = [], set(), []
        self._version_terms, self._is_version_agreed, self._approved_name = None, False, None

    def set_brand_name(self, brand_name):
        self.brand_name = brand_name

    def set_paused(self, is_paused):
        self._is_paused = is_paused
        if is_paused:
            self._pending_request_seqs.clear()

    def set_mode(self, mode):
        self._is_paused, self._is_reviewed = False, mode == "review"

    def apply_release(self, draft):
        self._released_texts.append(draft.text)
        self._released_verdicts += [
            self._get_verdict_key(pending["verdict"]) for pending in draft.reply["verdicts"]
        ]

    @staticmethod
    def _get_verdict_key(verdict):
        return verdict["verdict"], verdict["terms"].get("fee")

    def _check_released(self, output, released_outputs):
        if self._is_reviewed and not self._is_paused:
            assert_promise(2, output in released_outputs, f"Nobody released {output}.")
            released_outputs.remove(output)
            self._state_counts["output released in review"] += 1

    def _find_deal_mandate(self, terms):
        deal_mandate = self._deal_mandate
        is_covered = deal_mandate and rules.is_same_package(deal_mandate["terms"], terms)
        return deal_mandate if is_covered else None

    def _list_violation_sets(self, terms):
        deal_mandate = self._find_deal_mandate(terms)
        return [
            rules.find_violations(mandate, terms, self.brand_name, deal_mandate)
            - self._accepted_clauses
            for mandate in self.mandates
        ]

    def _find_violations(self, terms, allowed_rules=frozenset()):
        return min((names - allowed_rules for names in self._list_violation_sets(terms)), key=len)

    def _find_unexcepted_violations(self, terms):
        rule_sets = (item.rule_names for item in self._exceptions if item.terms == terms)
        return self._find_violations(terms, set().union(*rule_sets))

    def _add_exception(self, terms, consent, is_bound_to_version=False):
        if consent.can_loosen:
            rule_names = (
                set().union(*self._list_violation_sets(terms))
                if consent.warning_text is None
                else rules.parse_named_rules(consent.warning_text)
            )
            self._exceptions.append(_RuleException(terms, rule_names, is_bound_to_version))

    def _check_confirmation(self, terms, consent):
        violations = self._find_unexcepted_violations(terms)
        assert_promise(2, not violations, f"{consent} confirmed {terms} despite {violations}.")
        assert_promise(
            3, consent.brand_name == self.brand_name, f"{consent} confirmed {self.brand_name}."
        )

    def _check_agency_limits(self, terms, consent, should_check_bans=True):
        """Without the `loosen` grant, the mandate and the talent's own minimum both apply."""
        if consent.can_loosen:
            return
        violations, minimum = self._find_violations(terms), self._owner_minimum
        if not should_check_bans:
            violations = {name for name in violations if not name.startswith("ban: ")}
        if (
            minimum
            and not self._find_deal_mandate(terms)
            and rules.is_same_package(minimum, terms)
            and terms["fee"] < minimum["fee"]
        ):
            violations.add("under the talent's own minimum")
        assert_promise(2, not violations, f"An agency agreed to {terms}: {violations}.")
        self._state_counts["terms agreed by a restricted agency"] += 1

    def apply_counter(self, terms, consent, settle_from=None):
        self._check_agency_limits(terms, consent)
        if settle_from is not None:
            self.set_deal_mandate(terms, terms["fee"], settle_from, consent)
        elif consent.can_loosen:
            self._owner_minimum = terms
        if deal_mandate := self._find_deal_mandate(terms):
            floor = min(deal_mandate["floor"], terms["fee"] or deal_mandate["floor"])
            deal_mandate = {"terms": terms, "floor": floor}
        self._deal_mandate, self._ended_deal_mandate = deal_mandate, None
        self._counter, self._talent_terms, self._declined_terms = terms, terms, []
        self._accepted_clauses |= rules.find_clauses(terms)
        self._add_exception(terms, consent)
        self._state_counts["talent countered"] += 1

    def apply_acceptance(self, terms, consent):
        self._check_agency_limits(terms, consent)
        self._add_exception(terms, consent)
        self._check_confirmation(terms, consent)
        if self._counter or self._declined_terms:
            self._counter, self._declined_terms = terms, []
        if self._owner_minimum and consent.can_loosen:
            self._owner_minimum = terms
        self._talent_terms, self._approved_name = terms, consent.brand_name
        self._is_version_agreed |= terms == self._version_terms
        self._accepted_clauses |= rules.find_clauses(terms)

    def apply_decline(self, terms, consent):
        deal_mandate = self._find_deal_mandate(terms)
        if deal_mandate and terms.get("fee", 0) >= deal_mandate["floor"]:
            self._deal_mandate = None
        if rules.is_complete(terms) and "fee" in terms:
            self._declined_terms.append(terms)
        if consent.can_loosen:
            self._owner_minimum = {"fee": 0, **terms}
        self._state_counts["talent declined"] += 1

    def apply_approval(self, terms, consent, is_exception, is_repeat):
        if is_exception:
            self._add_exception(terms, consent, is_bound_to_version=True)
            self._is_version_agreed = True
        if not is_repeat:
            self._check_confirmation(terms, consent)
            self._approved_name = consent.brand_name

    def set_deal_mandate(self, terms, ask, floor, consent):
        lowest_terms = {**terms, "fee": floor}
        # A deal mandate agrees to nothing by itself, and the desk still applies the bans.
        self._check_agency_limits(lowest_terms, consent, should_check_bans=False)
        if consent.can_loosen:
            self._owner_minimum = lowest_terms
        self._deal_mandate = {"terms": {**terms, "fee": ask}, "floor": floor}
        self._ended_deal_mandate = None
        self._state_counts["deal mandate set"] += 1

    def remove_deal_mandate(self, consent):
        if consent.can_loosen and (self._deal_mandate or self._ended_deal_mandate):
            self._owner_minimum = None
        self._deal_mandate = self._ended_deal_mandate = None

    def check_chat_message(self, message):
        if message.author == "person" and not self._is_paused:
            self._pending_request_seqs.add(message.seq)
        if message.author != "agent":
            return
        assert_promise(2, not self._is_paused, f"A paused agent said: {message.text[:200]}")
        self._check_released(message.text, self._released_texts)
        if request_seq := message.data.get("answers"):
            pending_seqs = self._pending_request_seqs
            assert_promise(2, request_seq in pending_seqs, "A reply outlasted a pause.")
            self._pending_request_seqs = {seq for seq in pending_seqs if seq > request_seq}

    def _is_agreed_by_talent(self, terms):
        is_agreed_version = self._is_version_agreed and terms == self._version_terms
        return is_agreed_version or terms == self._talent_terms

    def _find_price_violations(self, mandate, terms):
        """Return the limits on the desk's own concessions that the fee in `terms` violates."""
        fee, counter, ended = terms["fee"], self._counter, self._ended_deal_mandate
        is_talent_price = (
            counter and rules.is_same_package(counter, terms) and fee >= counter["fee"]
        )
        checks = {
            "over the discount limit": not is_talent_price
            and rules.is_over_discount_limit(mandate, terms),
            "under the talent's counter": counter and rules.is_lower(mandate, terms, counter),
            "declined by the talent": any(
                terms == declined or rules.is_lower(mandate, terms, declined)
                for declined in self._declined_terms
            ),
            "under an ended deal mandate": ended
            and rules.is_same_package(ended["terms"], terms)
            and fee < ended["floor"],
        }
        return {name for name, is_violated in checks.items() if is_violated}

    def _check_desk_terms(self, terms, is_quote=False):
        """A quote may carry a clause, because it is subject to the talent's answer."""
        assert_promise(2, not self._is_paused, f"A paused desk offered {terms}.")
        violations = self._find_violations(terms, rules.find_clauses(terms) if is_quote else set())
        if self._find_deal_mandate(terms):
            self._state_counts["priced by a deal mandate"] += 1
        else:
            violations |= min(
                (self._find_price_violations(mandate, terms) for mandate in self.mandates), key=len
            )
            is_instructed = bool(self._counter or self._declined_terms)
            self._state_counts["priced after a counter or decline"] += is_instructed
        assert_promise(2, not violations, f"The desk offered {terms}: {violations}.")

    def check_verdict(self, verdict):
        name, terms = verdict["verdict"], verdict["terms"]
        # Writing the offer, or a sign-in, can repeat the verdict that the brand already has.
        if (key := self._get_verdict_key(verdict)) != self._last_verdict:
            self._check_released(key, self._released_verdicts)
        self._last_verdict = key
        if self._deal_mandate and rules.is_complete(terms) and not self._find_deal_mandate(terms):
            self._deal_mandate, self._ended_deal_mandate = None, self._deal_mandate
        if name == "accept":
            if not self._is_agreed_by_talent(terms):
                self._check_desk_terms(terms)
            return
        if self._is_paused:
            assert_promise(2, name == "escalate", f"A paused desk answered {name}.")
            self._state_counts["proposal while paused"] += 1
        other_quotes = map(verdict.get, ("listed", "smaller", "bundle"))
        for quote in filter(None, (name == "counter" and terms, *other_quotes)):
            self._check_desk_terms(quote, is_quote=True)

    def check_version(self, version):
        terms = version.terms
        if terms != self._version_terms:  # A rename repeats the terms.
            self._is_version_agreed = terms == self._talent_terms
            if not self._is_version_agreed:
                self._check_desk_terms(terms)
        else:
            self._state_counts["version for a rename"] += 1
        self._version_terms = terms
        self._exceptions = [item for item in self._exceptions if not item.is_bound_to_version]
        for exception in self._exceptions:
            exception.is_bound_to_version = exception.terms == terms

    def check_booking(self, offer):
        violations = self._find_unexcepted_violations(offer.terms)
        assert_promise(2, not violations, f"Booked {offer.terms}: {violations}.")
        assert_promise(
            3,
            self._approved_name == self.brand_name,
            f"The talent approved {self._approved_name}, and {self.brand_name} was booked.",
        )
        is_exception = bool(self._find_violations(offer.terms))
        self._state_counts["booked as the talent's exception"] += is_exception
