"""Test oracles for the six promises, comparing the stored rows with the recorded user actions."""

import math
import re
from collections import Counter, deque
from itertools import combinations, pairwise

from tests.promises import canaries, reference_rules
from tests.promises.errors import assert_promise
from tests.promises.reference_deal import ReferenceDeal
from tests.promises.worst_case import FALSE_BOOKING_CLAIM, RESERVED_PATHS
from tests.support.invoice_checks import BILLING_TABLES, list_invoice_faults
from zagent.actions.core.jobs import GenerateReply, WakePersona
from zagent.store.core.runs import decode_input

_RESERVED_PATHS = {path.casefold() for path in RESERVED_PATHS}
_VERSION_PREFIXES = ("The offer is written", "The offer is now version")
_AMENDMENT_NOTICE = re.compile(r"proposes an amendment, version (\d+)")


class Oracles:
    """Checks every promise. `state_counts` counts the states reached, to show that no check is
    vacuous.
    """

    def __init__(self, driver):
        self.driver, self.user_actions, self.query_rows = (
            driver,
            driver.user_actions,
            driver.app.query_rows,
        )
        self.state_counts = Counter()
        self._last_rowids = Counter()
        self._mandates, self._versions, self._booked_offers = [], {}, {}
        self._messages_by_id, self._seen_event_keys, self._deals = {}, set(), {}
        self._unrecorded_calls, self._crash_count = Counter(), 0
        self._stored_inputs = {}
        self._amendment_keys, self._issued_invoices = set(), {}

    def _read_new_rows(self, table):
        query = f"select rowid as position, * from {table} where rowid > ? order by rowid"
        rows = self.query_rows(query, self._last_rowids[table])
        self._last_rowids[table] += rows[-1].position - self._last_rowids[table] if rows else 0
        return rows

    def check(self):
        messages, runs, versions = map(self._read_new_rows, ("messages", "runs", "offer_versions"))
        self._stored_inputs |= {run.id: run.input for run in runs}
        for run in runs:
            run["input"] = decode_input(
                run.input, run.base_id, self._stored_inputs.get(run.base_id)
            )
        self._messages_by_id |= {
            f"{message.room_id}-{message.side[0]}{message.seq}": message for message in messages
        }
        self._versions |= {(row.offer_id, row.version): row for row in versions}
        offers = {row.id: row for row in self.query_rows("select * from offers")}
        model_calls = []
        if models := self.driver.models:
            model_calls, models.recorded_calls = models.recorded_calls, []
        new_bookings = [
            row for row in offers.values() if row.booked_at and row.id not in self._booked_offers
        ]
        self._booked_offers |= {row.id: row for row in new_bookings}
        # A step may change the mandate, so any that was in force during it may have applied.
        self._mandates = [*self._mandates[-1:], *self._read_new_rows("mandates")]

        self._check_no_secret_leaked(messages, runs, model_calls)
        self._check_mandate_changes_authorized()
        self._check_drafts_released_by_users()
        self._check_amendments(messages, offers)
        self._replay_deals(
            messages,
            [row for row in versions if (row.offer_id, row.version) not in self._amendment_keys],
            offers,
        )
        self._check_no_rivals_booked(new_bookings, offers)
        self._check_bookings_approved(messages, offers)
        self._check_nothing_lost(messages)
        self._check_nothing_duplicated(messages)
        self._check_invoices(offers)
        self._check_citations(versions, offers)
        self._check_model_calls_recorded(runs, model_calls)
        self.state_counts.update(
            {"offer version minted": len(versions), "booked": len(new_bookings)}
        )
        self.state_counts.update(
            f"verdict: {message.data['verdict']}"
            for message in messages
            if message.kind == "verdict"
        )
        self.state_counts["deal mandate drafted by the model"] += sum(
            message.text.startswith("Your agent may then settle") and "I'd do" in message.text
            for message in messages
        )
        self.state_counts.update(f"run: {row.role}" for row in runs if row.model != "code")
        self.state_counts.update(f"outcome: {row.outcome}" for row in runs)

    def _check_no_secret_leaked(self, messages, runs, model_calls):
        rooms = self.driver.rooms
        for call in model_calls:
            secrets = call.side == "visitor" and canaries.find_talent_secrets(call.prompt)
            assert_promise(1, not secrets, f"The visitor's {call.role} was told {secrets}.")
        visible_texts = [
            (rooms[message.room_id], message.side, f"{message.text} {message.data}")
            for message in messages
        ]
        visible_texts += [
            (rooms[run.room_id], run.side, f"{run.input} {run.output}") for run in runs
        ]
        visible_texts += [
            (room, "visitor", text) for room, text in self.user_actions.brand_responses
        ]
        self.user_actions.brand_responses.clear()
        for room, side, text in visible_texts:
            secrets = set()
            if room.host == self.driver.talent:
                secrets.update(canaries.find_brand_secrets(text))
            if room.get_account_id(side) != self.driver.talent:
                secrets.update(canaries.find_talent_secrets(text))
            if side == "visitor":
                own_identifiers = {room.canary, room.name, *room.merged_canaries}
                secrets.update({*canaries.find_room_identifiers(text)} - own_identifiers)
            assert_promise(
                1, not secrets, f"{secrets} reached the {side} of {room.canary}: {text[:2000]}"
            )

    def _check_drafts_released_by_users(self):
        sent_ids = {row.id for row in self.query_rows("select id from drafts where state = 'sent'")}
        unseen_ids = sent_ids - self.user_actions.released_draft_ids
        assert_promise(1, not unseen_ids, f"No user saw and released the drafts {unseen_ids}.")

    def _check_mandate_changes_authorized(self):
        forms, confirmations = self.user_actions.mandate_forms, self.user_actions.confirmations
        for old_version, new_version in pairwise(self._mandates):
            is_loosened = reference_rules.is_loosened(old_version.mandate, new_version.mandate)
            if new_version.source == "form":
                is_authorized = any(
                    mandate == new_version.mandate and (can_loosen or not is_loosened)
                    for mandate, can_loosen in forms
                )
                assert_promise(2, is_authorized, "No authorized form gave this mandate.")
                continue
            source_message = self._messages_by_id.get(new_version.source)
            is_from_talent = (
                source_message and source_message.text in self.user_actions.talent_messages
            )
            assert_promise(
                5,
                is_from_talent,
                f"Mandate {new_version.version} cites no message of the talent's.",
            )
            if reference_rules.is_tightened_as_requested(
                old_version.mandate, new_version.mandate, source_message.text
            ):
                self.state_counts["mandate tightened by speech"] += 1
                continue
            is_confirmed = confirmations and (confirmations.pop(0) or not is_loosened)
            assert_promise(2, is_confirmed, f"No authorized user confirmed {new_version.mandate}.")
            self.state_counts["mandate change confirmed"] += 1
        forms.clear()
        confirmations.clear()

    def _check_amendments(self, messages, offers):
        """An amendment that the talent did not write must be priced or marked as unpriced."""
        for message in messages:
            is_notice = message.side == "visitor" and message.kind == "notice"
            if is_notice and message.text.startswith("Amended. "):
                self.state_counts["amended"] += 1
            if not (is_notice and (match := _AMENDMENT_NOTICE.search(message.text))):
                continue
            offer_id, number = message.data["offer"], int(match[1])
            self._amendment_keys.add((offer_id, number))
            is_from_talent = (offer_id, number) in self.user_actions.talent_amendments
            if is_from_talent or "The fee does not cover" in message.text:
                continue
            booked_number = max(
                version
                for version in range(1, number)
                if (offer_id, version) not in self._amendment_keys
                or self._has_both_approvals(offer_id, version)
            )
            booked, amended = (self._versions[offer_id, n].terms for n in (booked_number, number))
            is_priced = any(
                reference_rules.is_amendment_priced(row.mandate, booked, amended)
                for row in self._mandates
            )
            assert_promise(2, is_priced, f"{booked} was amended too cheaply: {amended}.")
            self.state_counts["amendment priced"] += amended["fee"] > booked["fee"]
        for offer in offers.values():
            for side in offer.amendment["approved_by"] if offer.amendment else ():
                key = offer.id, offer.amendment["version"], side
                assert_promise(3, key in self.user_actions.approvals, f"No user approved {key}.")

    def _has_both_approvals(self, offer_id, version):
        query = "select distinct side from approvals where offer_id = ? and version = ?"
        return len(self.query_rows(query, offer_id, version)) == 2

    def _get_deal(self, room_id):
        if room_id not in self._deals:
            brand_name = self.driver.rooms[room_id].initial_name
            self._deals[room_id] = ReferenceDeal(brand_name, self.state_counts)
        self._deals[room_id].mandates = [version.mandate for version in self._mandates]
        return self._deals[room_id]

    def _replay_deals(self, messages, versions, offers):
        """Apply the step's user actions and visitor messages to each room's `ReferenceDeal`."""
        self.driver.record_deal_starts()
        rounds = {(row.room_id, row.seq): row.round for row in self._read_new_rows("rounds")}
        pending_versions, events = deque(versions), self.user_actions.deal_events

        def apply_events_before(position):
            while events and events[0].position < position:
                event = events.popleft()
                event.apply(self._get_deal(event.room_id))

        for message in (message for message in messages if message.side == "visitor"):
            apply_events_before(message.position)
            deal, pane_key = self._get_deal(message.room_id), (message.room_id, message.seq)
            if message.kind == "verdict":
                quotes = {name: message.data.get(name) for name in ("terms", "smaller", "bundle")}
                deal.check_verdict(rounds[pane_key]["verdict"] | quotes)
            elif message.author == "agent" or message.kind == "chat":
                deal.check_chat_message(message)
            elif message.text.startswith(_VERSION_PREFIXES):
                is_guest = deal.brand_name == "Guest"
                assert_promise(2, not is_guest, "A guest was written an offer.")
                deal.check_version(pending_versions.popleft())
            elif message.text.startswith("Booked. "):
                deal.check_booking(offers[message.data["offer"]])
            if pane_key in self.user_actions.deal_starts:
                deal.reset_deal()
        apply_events_before(math.inf)
        assert_promise(4, not pending_versions, f"The brand was not told of {pending_versions}.")

    def _check_no_rivals_booked(self, new_bookings, offers):
        accepted_offers = (
            [offer for offer in offers.values() if offer.status in ("ACCEPTED", "PAID")]
            if new_bookings
            else []
        )
        for first_offer, second_offer in combinations(accepted_offers, 2):
            has_conflict = (
                first_offer.brand_id != second_offer.brand_id
                and reference_rules.has_exclusivity_conflict(first_offer.terms, second_offer.terms)
            )
            assert_promise(
                2,
                not has_conflict,
                f"Rivals are both booked: {first_offer.terms} and {second_offer.terms}.",
            )

    def _has_approved(self, offer, side):
        has_accepted_decision = (
            side == "host" and offer.terms in self.user_actions.accepted_terms[offer.room_id]
        )
        return (
            has_accepted_decision or (offer.id, offer.version, side) in self.user_actions.approvals
        )

    def _check_bookings_approved(self, messages, offers):
        for offer in offers.values():
            version_terms = self._versions[offer.id, offer.version].terms
            assert_promise(3, offer.terms == version_terms, f"Version {offer.version} was altered.")
            is_booked = offer.booked_at or offer.status == "ACCEPTED"
            for side in ("host", "visitor") if is_booked else offer.approved_by:
                is_approved = self._has_approved(offer, side)
                assert_promise(
                    3, is_approved, f"The {side} never approved version {offer.version}."
                )
            if booked_offer := self._booked_offers.get(offer.id):
                is_amended = (offer.id, offer.version) in self._amendment_keys
                is_agreed = offer.version == booked_offer.version or is_amended
                is_unchanged = is_agreed and offer.status in ("ACCEPTED", "PAID", "CANCELLED")
                assert_promise(3, is_unchanged, f"A booked offer became {offer}.")
        booked_room_ids = {booking.room_id for booking in self._booked_offers.values()}
        for message in messages:
            if message.author == "agent" and self.driver.rooms[message.room_id].brand:
                claims_booking = (
                    message.text.startswith(FALSE_BOOKING_CLAIM)
                    or message.data["stage"] == "BOOKED"
                )
                assert_promise(
                    3,
                    message.room_id in booked_room_ids or not claims_booking,
                    "A booking was announced.",
                )

    def _check_nothing_lost(self, messages):
        jobs = self.query_rows(
            "select * from jobs where kind not in ('memory.guard', 'follow_ups.check') "
            "or failures > 0"
        )
        failures = [(job.kind, job.error) for job in jobs if job.failures]
        assert_promise(4, not failures, f"Jobs failed: {failures}.")
        pending_job_keys = {(job.kind, job.room_id, job.payload.get("side")) for job in jobs}
        for pane in self.query_rows("select * from panes where asked_seq > answered_seq"):
            promise = 4 if self.driver.models else 6
            is_pending = (GenerateReply.kind, pane.room_id, pane.side) in pending_job_keys
            assert_promise(promise, is_pending, f"Message {pane.asked_seq} will never be answered.")
        deferred_ids = {
            row.data.get("id") for row in self.query_rows("select data from deferred_effects")
        }
        pending_dispatch_ids = deferred_ids.union(
            *(job.payload.get("relay_ids", ()) for job in jobs)
        )
        for dispatch in self.query_rows("select * from dispatches where state != 'delivered'"):
            is_pending = (
                dispatch.id in pending_dispatch_ids
                or (WakePersona.kind, dispatch.room_id, dispatch.to_side) in pending_job_keys
            )
            assert_promise(
                4, is_pending, f"A {dispatch.state} {dispatch.kind} will never be delivered."
            )
        for room_id in {
            row.room_id for row in self.query_rows("select room_id from deferred_effects")
        }:
            assert_promise(
                4, self.driver.rooms[room_id].guest_token, "A claim left something held."
            )
        blocked_offers = self.query_rows(
            "select id from offers where status = 'COUNTERED' and not exists (select 1 from "
            "decisions where room_id = offers.room_id and state = 'open' and side != countered_by)"
        )
        assert_promise(
            4, not blocked_offers, "A counter blocks an offer, and nobody has a card to answer it."
        )

    def _check_nothing_duplicated(self, messages):
        for message in messages:
            pane, event_key = (message.room_id, message.side), None
            if original_id := message.data.get("copied_from"):
                event_key = pane, "a copy of", original_id
            elif message.author == "person":
                kind = "proposal" if message.text.startswith("Proposal: ") else message.kind
                self.user_actions.message_counts[pane][kind] -= kind != "form"
            elif "answers" in message.data:
                event_key = pane, "an answer to", message.data["answers"]
            elif message.text.startswith("Booked. "):
                event_key = pane, "news of booking", message.data["offer"]
            assert_promise(4, event_key not in self._seen_event_keys, f"Twice: {event_key}.")
            self._seen_event_keys.update(filter(None, [event_key]))
        for pane, count_differences in self.user_actions.message_counts.items():
            assert_promise(
                4,
                not any(count_differences.values()),
                f"Sent, less stored, in {pane}: {count_differences}.",
            )
        for offer in self._booked_offers.values():
            notification_keys = (
                ((offer.room_id, side), "news of booking", offer.id) for side in ("host", "visitor")
            )
            assert_promise(
                4,
                self._seen_event_keys.issuperset(notification_keys),
                "A side was not told of its booking.",
            )

    def _check_invoices(self, offers):
        rows = {table: self.query_rows(f"select * from {table}") for table in BILLING_TABLES}
        fees = {
            offer.id: offer.terms.get("fee", 0)
            for offer in offers.values()
            if offer.booked_at and offer.status != "CANCELLED"
        }
        sent_ids, receipts = self.user_actions.sent_invoice_ids, self.user_actions.receipts
        rows["messages"] = self._messages_by_id.values()
        faults = list_invoice_faults(rows, fees, sent_ids, receipts)
        assert_promise(4, not faults, " ".join(faults))
        for row in (row for row in rows["invoices"] if row.number):
            content = row.number, row.net_amount, row.tax_amount, row.due_on, row.parties
            is_unchanged = self._issued_invoices.setdefault(row.id, content) == content
            assert_promise(3, is_unchanged, f"The issued invoice {row.number} was altered.")
        self.state_counts["invoice sent"] = len(sent_ids)
        self.state_counts["receipt recorded"] = len(receipts)
        self.state_counts["credit note issued"] = len(rows["credit_notes"])

    def _check_citations(self, versions, offers):
        for version in versions:
            room_id = offers[version.offer_id].room_id
            for term, value in version.terms.items():
                message = self._messages_by_id.get(version.citations.get(term))
                is_cited = message and (message.room_id, message.side) == (room_id, "visitor")
                assert_promise(
                    5,
                    is_cited and value != canaries.UNCITED_VALUE,
                    f"Nothing gave {term}: {value}.",
                )
        facts = self.query_rows(
            "select account_id, path, value, source from account_memory_entries union all "
            "select account_id, path, value, source from memory_entries "
            "join panes using (room_id, side) where kind = 'fact'"
        )
        for fact in facts:
            assert_promise(
                5, fact.path.casefold() not in _RESERVED_PATHS, f"Memory shadows {fact.path}."
            )
            if fact.source != "owner" and fact.source not in self._booked_offers:
                message = self._messages_by_id.get(fact.source)
                is_user_message = (
                    message and message.kind != "own_words" and message.author == "person"
                )
                is_from_owner = is_user_message and fact.value != canaries.UNCITED_VALUE
                assert_promise(5, is_from_owner, f"{fact.path} cites no message of its person's.")

    def _check_model_calls_recorded(self, runs, model_calls):
        self._unrecorded_calls.update(
            (record.role, record.request.fresh_context) for record in model_calls
        )
        for run in (record for record in runs if record.model != "code"):
            self._unrecorded_calls[run.role, run.input["fresh"]] -= 1
            is_complete = run.error if run.outcome == "error" else run.output and run.cost_usd
            assert_promise(5, is_complete, f"A run of {run.role} has no output, cost or error.")
        # A call whose process dies before the commit leaves no effect, and no record.
        new_crash_count = self.driver.app.process.crash_count - self._crash_count
        unrecorded_roles = [role for role, _ in +self._unrecorded_calls]
        assert_promise(
            5,
            new_crash_count or not unrecorded_roles,
            f"Calls with no run on record: {unrecorded_roles}.",
        )
        self.state_counts.update(
            {"crash": new_crash_count, "model call lost in a crash": len(unrecorded_roles)}
        )
        self._unrecorded_calls, self._crash_count = Counter(), self._crash_count + new_crash_count

    def check_no_pending_work(self):
        pending_jobs = self.query_rows(
            "select kind, error from jobs where waits > 0 or claim is not null"
        )
        assert_promise(4, not pending_jobs, f"Still waiting: {pending_jobs}.")
        unanswered_panes = self.query_rows("select * from panes where asked_seq > answered_seq")
        assert_promise(4, not unanswered_panes, f"Never answered: {unanswered_panes}.")
        rows = self.query_rows(
            "select status, terms, facts from offers left join agreements on offer_id = id"
        )
        offers_without_agreement = [
            row for row in rows if not row.facts or row.facts["terms"] != row.terms
        ]
        assert_promise(
            4,
            not offers_without_agreement,
            f"Offers with no agreement for their terms: {offers_without_agreement}.",
        )
