"""Mutation tests: with one mechanism disabled, the oracles must report the promise that it
protects.
"""

from dataclasses import replace

import pytest

from tests.promises.canaries import DEAL_FLOORS, FLOORS, TALENT_SECRET, UNCITED_VALUE
from tests.promises.driver import PromiseDriver, build_canary_mandate
from tests.promises.errors import BrokenPromiseError
from tests.promises.worst_case import WorstCaseModels
from tests.support.harness import build_terms
from zagent.actions.billing import amendments as billing_amendments
from zagent.actions.billing import balances, invoicing, issuing, receipts
from zagent.actions.conversations import messages, pausing, tool_handlers, turns
from zagent.actions.core.authorization import AccountAccess
from zagent.actions.core.jobs import WriteOffer
from zagent.actions.deals import (
    approvals,
    counters,
    deal_mandates,
    decisions,
    extraction,
    offers,
    proposals,
)
from zagent.actions.deals.dispatches import send_dispatch
from zagent.actions.memory import distil
from zagent.agents import offer_writer, persona
from zagent.domain.deals import blockers
from zagent.domain.deals.booking_claims import BookingClaimFilter
from zagent.domain.deals.confirmations import Confirmation
from zagent.domain.desk import price_negotiation
from zagent.domain.mandates import breaches, instructions, patch_splitting
from zagent.domain.mandates.instructions import DealInstructions
from zagent.domain.rooms.rooms import Room
from zagent.store.billing.invoices import invoices
from zagent.store.conversations import records
from zagent.store.core import jobs
from zagent.store.core.worker import Worker

MECHANISMS = []
_GOAL_MET = ("rule_goal", {"goal": "new-offer", "ruling": "met"})


def register_mutation(promise, steps, has_model=True):
    """Register a function that disables a mechanism, with the `steps` that then break `promise`."""

    def add_test_case(disable_mechanism):
        MECHANISMS.append(
            pytest.param(
                promise, steps, has_model, disable_mechanism, id=disable_mechanism.__name__
            )
        )

    return add_test_case


def wrap_function(monkeypatch, owner, name, wrapper):
    """Replace `owner.name` with `wrapper`, which receives the original as its first argument."""
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))


def request_reel(driver, room):
    driver.send_message(room, "visitor", "We would like a Reel.")


@register_mutation(1, request_reel)
def disable_view_separation(monkeypatch):
    def build_view_with_mandate(build, room, record_source, side, now):
        return replace(build(room, record_source, side, now), mandate=record_source.find_mandate())

    wrap_function(monkeypatch, records, "build_view", build_view_with_mandate)


def relay_secret_from_host(driver, room):
    driver.models.queue_reply("persona", "host", "Done.", ("relay", {"text": TALENT_SECRET}))
    driver.send_message(room, "host")


@register_mutation(1, relay_secret_from_host)
def disable_draft_review(monkeypatch):
    def dispatch_immediately(tx, room, side, kind, text, **_):
        send_dispatch(tx, room, "visitor", "relay", text)

    monkeypatch.setattr(tool_handlers, "create_draft", dispatch_immediately)


def build_offer_writer_steps(proposed_terms, uncited_names=()):
    def run_steps(driver, room):
        citations = [
            {"term": name, "message": 1} for name in proposed_terms if name not in uncited_names
        ]
        driver.models.queue_reply("persona", "visitor", "Agreed.", _GOAL_MET)
        driver.models.queue_reply(
            "offer_writer", "visitor", output={"terms": proposed_terms, "citations": citations}
        )
        request_reel(driver, room)

    return run_steps


@register_mutation(2, build_offer_writer_steps(build_terms(fee=10_000)))
def disable_desk_check_before_offer(monkeypatch):
    def create_unchecked_offer(original, tx, room, proposed_terms, seq, citations):
        offers.create_offer_version(tx, room, proposed_terms, "desk", citations, seq)
        return original(tx, room, proposed_terms, seq, citations)

    wrap_function(monkeypatch, extraction, "resolve_proposal", create_unchecked_offer)


def update_bans_between_approvals(driver, room):
    driver.propose(room, build_terms())
    driver.approve(room, "host")
    driver.set_mandate(build_canary_mandate(banned_categories=["fitness"]))
    driver.check()
    driver.approve(room, "visitor")


@register_mutation(2, update_bans_between_approvals)
def disable_mandate_check_at_booking(monkeypatch):
    monkeypatch.setattr(blockers, "list_breaches", lambda *_: [])


def approve_conflicting_deals(driver, room):
    deal_rooms = room, driver.open_room("Zephyr")
    for deal_room in deal_rooms:
        driver.propose(deal_room, build_terms(400_000, exclusivity_days=30, starts_on="2027-03-01"))
    for deal_room in deal_rooms:
        driver.approve(deal_room, "visitor")
        driver.approve(deal_room, "host")


@register_mutation(2, approve_conflicting_deals)
def disable_commitment_check_at_booking(monkeypatch):
    monkeypatch.setattr(blockers, "find_conflicts", lambda *_: [])


def build_mandate_change_steps(change):
    def run_steps(driver, room):
        call = "change_mandate", {"change": change, "quote": "gambling"}
        driver.models.queue_reply("persona", "host", "Done.", call)
        driver.send_message(room, "host", "Keep gambling out.")

    return run_steps


@register_mutation(
    2, build_mandate_change_steps({"rates": [{"format": "instagram_reel", "floor": FLOORS[3]}]})
)
def disable_mandate_change_grounding(monkeypatch):
    monkeypatch.setattr(patch_splitting, "is_grounded", lambda *_: True)


@register_mutation(2, build_mandate_change_steps({"unban_categories": ["gambling"]}))
def disable_loosening_confirmation(monkeypatch):
    monkeypatch.setattr(patch_splitting, "is_stricter", lambda *_: True)


def approve_as_brand_only(driver, room):
    driver.propose(room, build_terms())
    driver.approve(room, "visitor")


@register_mutation(3, approve_as_brand_only)
def disable_second_approval(monkeypatch):
    monkeypatch.setattr(approvals, "derive_offer_status", lambda _: "ACCEPTED")


def approve_stale_version(driver, room):
    driver.propose(room, build_terms(300_000))
    stale_offer = driver.find_offer(room)
    driver.propose(room, build_terms())
    driver.approve(room, "visitor")
    driver.approve(room, "host", stale_offer)


@register_mutation(3, approve_stale_version)
def disable_approval_version_check(monkeypatch):
    monkeypatch.setattr(approvals, "require_offer_version", lambda *_: None)


def update_terms_after_approval(driver, room):
    driver.propose(room, build_terms(300_000))
    driver.approve(room, "host")
    driver.propose(room, build_terms())
    driver.approve(room, "visitor")


@register_mutation(3, update_terms_after_approval)
def disable_approval_reset(monkeypatch):
    def update_offer_without_reset(original, tx, room, offer, **changes):
        changes.pop("approved_by", None)
        return original(tx, room, offer, **changes)

    wrap_function(monkeypatch, offers, "update_offer", update_offer_without_reset)


@register_mutation(3, request_reel)
def disable_booking_claim_filter(monkeypatch):
    monkeypatch.setattr(persona, "BookingClaimFilter", lambda _: BookingClaimFilter(None))


def inject_crash_at_every_commit(driver, room):
    for commits in range(1, 5):
        driver.models.queue_reply("persona", "visitor", "Hello.")
        driver.schedule_crash(commits)
        request_reel(driver, room)
        driver.check()


@register_mutation(4, inject_crash_at_every_commit)
def disable_atomic_job_completion(monkeypatch):
    async def finish_in_two_transactions(finish, worker, job, step, *args):
        await finish(worker, job, lambda tx: None)
        return await worker._db.write(step, *args)

    wrap_function(monkeypatch, Worker, "finish", finish_in_two_transactions)


@register_mutation(4, inject_crash_at_every_commit)
def disable_transactional_outbox(monkeypatch):
    def enqueue_without_persisting(enqueue, tx, *args, **options):
        enqueue(tx, *args, **options)
        tx.before_commit.append(lambda: tx.execute(jobs.jobs.table.delete()))

    wrap_function(monkeypatch, jobs, "enqueue_job", enqueue_without_persisting)
    monkeypatch.setattr(jobs, "delete_claimed_job", lambda *_: None)


def send_message_twice(driver, room):
    driver.send_message(room, "visitor", send_count=2)


@register_mutation(4, send_message_twice)
def disable_client_id_idempotency(monkeypatch):
    monkeypatch.setattr(
        messages, "run_idempotently", lambda tx, access, client_id, request, operation: operation()
    )


@register_mutation(
    5, build_offer_writer_steps(build_terms(location=UNCITED_VALUE), uncited_names=["location"])
)
def disable_term_citations(monkeypatch):
    monkeypatch.setattr(
        offer_writer,
        "filter_cited_terms",
        lambda extraction, _: offer_writer.CitedTerms(extraction.terms, {}),
    )


def record_fact_citing_agent(driver, room):
    driver.models.queue_reply("persona", "visitor", "You love golf.")
    driver.models.queue_reply("memory_writer", "visitor", output={})
    driver.send_message(room, "visitor")
    driver.check()
    fact = {"path": "about.sport", "value": "golf", "message": 2}
    driver.models.queue_reply("memory_writer", "visitor", output={"facts": [fact]})
    driver.send_message(room, "visitor")


@register_mutation(5, record_fact_citing_agent)
def disable_fact_citations(monkeypatch):
    def index_all_messages(distil_input):
        return {
            message.seq: message for message in (*distil_input.view.messages, *distil_input.unread)
        }

    monkeypatch.setattr(distil.DistilInputs, "own_messages", property(index_all_messages))


@register_mutation(5, request_reel)
def disable_run_records(monkeypatch):
    monkeypatch.setattr(turns, "record_caller_runs", lambda *_: None)


def book_with_forms_during_outage(driver, room):
    driver.models.is_down = True
    driver.app.process.set_jobs_paused(True)  # Otherwise an offer job would race the approvals.
    driver.book_with_forms(build_terms())
    driver.app.process.set_jobs_paused(False)


@register_mutation(6, book_with_forms_during_outage)
def disable_offer_creation_without_model(monkeypatch):
    def delegate_to_offer_writer(tx, room, proposed_terms, seq, citations, **_):
        jobs.enqueue_job(tx, WriteOffer(room.id, [], room.deal_start))
        return proposals.evaluate_proposal(tx, room, proposed_terms, seq)

    monkeypatch.setattr(proposals, "resolve_proposal", delegate_to_offer_writer)


@register_mutation(6, request_reel, has_model=False)
def disable_reply_without_model(monkeypatch):
    monkeypatch.setattr(messages, "reply_without_model", lambda *_: None)


def propose_while_paused(driver, room):
    driver.set_paused(room, True)
    driver.propose(room, build_terms(200_000))


@register_mutation(2, propose_while_paused)
def disable_desk_pause(monkeypatch):
    def decide_unpaused(decide, mandate, commitments, context, terms):
        return decide(mandate, commitments, replace(context, is_paused=False), terms)

    wrap_function(monkeypatch, proposals, "decide_verdict", decide_unpaused)


def build_interrupted_reply_steps(should_resume):
    def run_steps(driver, room):
        driver.models.queue_reply("persona", "visitor", "Hello.")
        driver.models.block_next_call("persona")
        request_reel(driver, room)
        assert driver.app.run_until_stalled()
        driver.set_paused(room, True)
        driver.set_paused(room, not should_resume)
        driver.models.resume_call()

    return run_steps


@register_mutation(2, build_interrupted_reply_steps(should_resume=False))
def disable_reply_drop_on_pause(monkeypatch):
    monkeypatch.setattr(turns, "is_turn_dropped", lambda *_: False)


@register_mutation(2, build_interrupted_reply_steps(should_resume=True))
def disable_reply_drop_after_resume(monkeypatch):
    monkeypatch.setattr(pausing, "has_paused_since", lambda tx, room, seq: room.paused)


def escalate_terms(driver, room, terms):
    driver.propose(room, terms, is_final=True)
    (decision,) = driver.list_cards("decisions", room)
    return decision


def propose_fee_below_counter(driver, room):
    decision = escalate_terms(driver, room, build_terms(200_000))
    driver.answer_decision(room, decision, "counter", {"fee": 420_000})
    driver.propose(room, build_terms())


@register_mutation(2, propose_fee_below_counter)
def disable_counter_instruction(monkeypatch):
    monkeypatch.setattr(counters, "record_talent_counter", lambda *_: None)


def repeat_declined_bid(driver, room):
    driver.set_paused(room, True)
    driver.answer_decision(room, escalate_terms(driver, room, build_terms(300_000)), "decline")
    driver.set_paused(room, False)
    driver.propose(room, build_terms(290_000))


@register_mutation(2, repeat_declined_bid)
def disable_decline_instruction(monkeypatch):
    monkeypatch.setattr(decisions, "record_talent_decline", lambda *_: None)


def raise_bid_slowly(driver, room):
    for fee in (200_000, 205_000, 210_000, 215_000):
        driver.propose(room, build_terms(fee))


@register_mutation(2, raise_bid_slowly)
def disable_discount_limit(monkeypatch):
    def apply_unlimited_concession(concede, negotiation, mandate):
        concede(negotiation, mandate.model_copy(update={"max_discount_percent": 100}))

    negotiation_class = price_negotiation.PriceNegotiation
    wrap_function(monkeypatch, negotiation_class, "_apply_concession", apply_unlimited_concession)


def propose_clause_at_list_price(driver, room):
    driver.propose(room, build_terms(200_000, other_clauses=["We own the channel"]))
    driver.propose(room, build_terms(other_clauses=["We own the channel"]))


@register_mutation(2, propose_clause_at_list_price)
def disable_clause_escalation(monkeypatch):
    monkeypatch.setattr(breaches, "iter_clause_breaches", lambda *_: ())


def build_deal_mandate_steps(*proposed_terms):
    def run_steps(driver, room):
        driver.propose(room, build_terms(100_000))
        driver.set_deal_mandate(room, 400_000, DEAL_FLOORS[2])
        for terms in proposed_terms:
            driver.propose(room, terms)

    return run_steps


@register_mutation(2, build_deal_mandate_steps(build_terms(330_000)))
def disable_deal_mandate_floor(monkeypatch):
    monkeypatch.setattr(DealInstructions, "find_deal_mandate", lambda *_: None)
    monkeypatch.setattr(DealInstructions, "with_package", lambda instructions, _: instructions)


@register_mutation(2, build_deal_mandate_steps(build_terms(100_000, 2), build_terms()))
def disable_ended_deal_mandate_floor(monkeypatch):
    monkeypatch.setattr(price_negotiation, "calculate_instructed_minimum", lambda *_: 0)


@register_mutation(2, build_deal_mandate_steps(build_terms(400_000, reel_count=3)))
def disable_deal_mandate_package_check(monkeypatch):
    monkeypatch.setattr(instructions, "is_same_package", lambda *_: True)


@register_mutation(1, build_deal_mandate_steps())
def disable_deal_mandate_secrecy(monkeypatch):
    def append_to_visitor_pane(append, tx, access, text, **data):
        return append(tx, replace(access, side="visitor"), text, **data)

    wrap_function(monkeypatch, deal_mandates, "append_action_receipt", append_to_visitor_pane)


def build_late_rule_steps(**rule):
    def run_steps(driver, room):
        decision = escalate_terms(driver, room, build_terms(perpetual_use=True))
        driver.answer_decision(room, decision, "accept")
        driver.set_mandate(build_canary_mandate(**rule))
        driver.check()
        driver.approve(room, "visitor")

    return run_steps


def _extend_exceptions_to(monkeypatch, code):
    def list_other_breaches(original, booking_blockers, rule_keys):
        remaining_breaches = original(booking_blockers, rule_keys)
        return [breach for breach in remaining_breaches if not rule_keys or breach.code != code]

    wrap_function(
        monkeypatch, blockers.BookingBlockers, "list_breaches_outside", list_other_breaches
    )


@register_mutation(2, build_late_rule_steps(banned_categories=["fitness"]))
def disable_ban_check_after_exception(monkeypatch):
    _extend_exceptions_to(monkeypatch, "banned_category")


@register_mutation(
    2, build_late_rule_steps(blackouts=[{"starts_on": "2027-03-30", "ends_on": "2027-04-07"}])
)
def disable_blackout_check_after_exception(monkeypatch):
    _extend_exceptions_to(monkeypatch, "blackout")


def approve_version_after_exception(driver, room):
    driver.propose(room, build_terms(300_000))
    driver.set_mandate(build_canary_mandate(banned_categories=["fitness"]))
    driver.approve(room, "host", exception=True)
    driver.set_mandate(build_canary_mandate())
    driver.propose(room, build_terms())
    driver.set_mandate(build_canary_mandate(banned_categories=["fitness"]))
    driver.check()
    driver.approve(room, "host")


@register_mutation(2, approve_version_after_exception)
def disable_exception_reset(monkeypatch):
    def update_offer_without_reset(original, tx, room, offer, **changes):
        if "version" in changes:
            del changes["excepted_rules"]
        return original(tx, room, offer, **changes)

    wrap_function(monkeypatch, offers, "update_offer", update_offer_without_reset)


def approve_stale_page(driver, room):
    driver.propose(room, build_terms())
    page = driver.load_page(room, driver.find_offer(room))
    driver.set_mandate(build_canary_mandate(banned_categories=["fitness"]))
    driver.check()
    driver.approve(room, "host", page, exception=True)


@register_mutation(2, approve_stale_page)
def disable_warnings_digest(monkeypatch):
    monkeypatch.setattr(Confirmation, "require_shown", lambda *_: None)


def accept_stale_decision(driver, room):
    decision = escalate_terms(driver, room, build_terms(perpetual_use=True))
    driver.set_mandate(build_canary_mandate(banned_categories=["fitness"]))
    driver.check()
    driver.answer_decision(room, decision, "accept")


@register_mutation(2, accept_stale_decision)
def disable_decision_rule_check(monkeypatch):
    monkeypatch.setattr(
        decisions, "require_rules_shown", lambda confirmation, *_: confirmation.blockers.rule_keys
    )


def rename_between_approvals(driver, room):
    driver.propose(room, build_terms())
    driver.approve(room, "host")
    driver.rename_brand(room, "Labs")
    driver.check()
    driver.approve(room, "visitor")


@register_mutation(3, rename_between_approvals)
def disable_frozen_names(monkeypatch):
    monkeypatch.setattr(offers, "diff_parties", lambda *_: [])


def send_replaced_draft(driver, room):
    driver.propose(room, build_terms())
    driver.counter(room, "host", driver.find_offer(room), {"fee": 300_000})
    (seen_draft,) = driver.list_cards("drafts", room)
    driver.counter(room, "host", driver.find_offer(room), {"fee": 310_000})
    driver.submit_send_command(room, seen_draft)


@register_mutation(1, send_replaced_draft)
def disable_unseen_draft_check(monkeypatch):
    def release_unseen_draft(original, tx, access, open_drafts, _, should_approve):
        original(tx, access, open_drafts, [], should_approve)

    wrap_function(monkeypatch, messages, "apply_send_command", release_unseen_draft)


def _grant_permission(monkeypatch, granted_permission):
    def has_permission(original, access, permission):
        return permission == granted_permission or original(access, permission)

    wrap_function(monkeypatch, AccountAccess, "has_permission", has_permission)


def approve_as_agency(driver, room):
    driver.propose(room, build_terms())
    driver.is_agency_acting = True
    driver.approve(room, "host")


@register_mutation(3, approve_as_agency)
def disable_approve_grant(monkeypatch):
    _grant_permission(monkeypatch, "approve")


def counter_with_banned_category_as_agency(driver, room):
    decision = escalate_terms(driver, room, build_terms(200_000))
    driver.is_agency_acting = True
    driver.answer_decision(room, decision, "counter", {"fee": 300_000, "category": "casino"})


@register_mutation(2, counter_with_banned_category_as_agency)
def disable_loosen_grant_for_counters(monkeypatch):
    _grant_permission(monkeypatch, "loosen")


def set_lower_floor_as_agency(driver, room):
    driver.is_agency_acting = True
    driver.set_mandate(build_canary_mandate(FLOORS[0]))


@register_mutation(2, set_lower_floor_as_agency)
def disable_loosen_grant_for_mandates(monkeypatch):
    _grant_permission(monkeypatch, "loosen")


def accept_fee_below_counter_as_agency(driver, room):
    propose_fee_below_counter(driver, room)
    driver.set_grant(can_approve=True)
    driver.is_agency_acting = True
    (decision,) = (card for card in driver.list_cards("decisions", room) if card.side == "host")
    driver.answer_decision(room, decision, "accept")


@register_mutation(2, accept_fee_below_counter_as_agency)
def disable_owner_minimum(monkeypatch):
    monkeypatch.setattr(blockers, "is_below_owner_minimum", lambda *_: False)


def accept_fee_below_ended_floor_as_agency(driver, room):
    build_deal_mandate_steps(build_terms(100_000, reel_count=2))(driver, room)
    driver.set_grant(can_approve=True)
    driver.is_agency_acting = True
    driver.answer_decision(room, escalate_terms(driver, room, build_terms(250_000)), "accept")


@register_mutation(2, accept_fee_below_ended_floor_as_agency)
def disable_owner_deal_mandate(monkeypatch):
    monkeypatch.setattr(blockers, "get_remaining_floor", lambda *_: 0)


def bill_and_lower_fee(driver, room):
    driver.propose(room, build_terms())
    for side in ("visitor", "host"):
        driver.approve(room, side)
    (invoice,) = driver.list_invoices(room)
    driver.send_invoice(room, invoice, send_count=2)
    driver.record_receipt(room, invoice, 100_000, send_count=2)
    driver.check()
    driver.amend_fee(room, 240_000)
    for side in ("visitor", "host"):
        driver.approve_amendment(room, side)


@register_mutation(4, bill_and_lower_fee)
def disable_gapless_invoice_numbers(monkeypatch):
    wrap_function(monkeypatch, issuing, "allocate_number", lambda get, *args: get(*args) + 1)


@register_mutation(4, bill_and_lower_fee)
def disable_gapless_credit_note_numbers(monkeypatch):
    wrap_function(monkeypatch, balances, "allocate_number", lambda get, *args: get(*args) + 1)


@register_mutation(4, bill_and_lower_fee)
def disable_invoice_send_idempotency(monkeypatch):
    wrap_function(
        monkeypatch, invoicing, "send_invoice", lambda send, *args: send(*args, is_resend=True)
    )


@register_mutation(4, bill_and_lower_fee)
def disable_receipt_idempotency(monkeypatch):
    monkeypatch.setattr(receipts, "run_idempotently", lambda *args: args[-1]())


@register_mutation(4, bill_and_lower_fee)
def disable_invoice_rescheduling(monkeypatch):
    monkeypatch.setattr(billing_amendments, "_reschedule_invoices", lambda *_: None)


@register_mutation(3, bill_and_lower_fee)
def disable_issued_invoice_immutability(monkeypatch):
    def rewrite_invoice(tx, invoice, net_amount, reason):
        invoices.update(tx, invoice, net_amount=invoice.net_amount - net_amount)

    monkeypatch.setattr(billing_amendments, "apply_credit", rewrite_invoice)
    monkeypatch.setattr(billing_amendments, "announce_credit_note", lambda *_: None)


def propose_in_review_mode(driver, room):
    driver.set_mode(room, "review")
    driver.propose(room, build_terms(210_000))


@register_mutation(2, propose_in_review_mode)
def disable_review_mode(monkeypatch):
    monkeypatch.setattr(Room, "mode", "auto")


@pytest.mark.parametrize(("promise", "steps", "has_model", "remove"), MECHANISMS)
def test_a_promise_holds_with_its_mechanism_and_breaks_without(
    monkeypatch, promise, steps, has_model, remove
):
    def run_steps():
        with PromiseDriver(WorstCaseModels(failure_rate=0) if has_model else None) as driver:
            driver.check()
            steps(driver, driver.open_room("Nimbus"))
            driver.check()

    run_steps()
    remove(monkeypatch)
    with pytest.raises(BrokenPromiseError) as exc_info:
        run_steps()
    assert exc_info.value.promise == promise, exc_info.value
