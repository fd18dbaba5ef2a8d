"""The handlers of each event."""

from typing import assert_never

from zagent.actions.core import events
from zagent.store.core.transaction import Transaction
lazy from zagent.actions.agreements.scheduling import enqueue_agreement_jobs, enqueue_comparison
lazy from zagent.actions.agreements.signing import record_booking, record_signature
lazy from zagent.actions.billing.amendments import apply_amended_terms
lazy from zagent.actions.billing.instalments import create_invoices
lazy from zagent.actions.campaigns.budgets import commit_offer_to_budget
lazy from zagent.actions.channels.outbox import (
    enqueue_notification,
    report_withheld_email,
    resume_email_replies,
)
lazy from zagent.actions.channels.preferences import disconnect_member_channels
lazy from zagent.actions.commitments.deliverables import sync_items
lazy from zagent.actions.conversations.pausing import reassign_pending_turns
lazy from zagent.actions.conversations.reviewing import (
    apply_deferred_tool_calls,
    restart_visitor_turns,
)
lazy from zagent.actions.deals.guests import claim_guest_rooms
lazy from zagent.actions.follow_ups.invoice_reminders import deliver_reviewed_reminder
lazy from zagent.actions.follow_ups.timer import (
    schedule_after_notification,
    schedule_follow_up_check,
)
lazy from zagent.actions.memory.account_memory import save_deal_to_memory
lazy from zagent.actions.memory.account_sync import seed_room_memory, sync_account_memory
lazy from zagent.actions.memory.old_facts import apply_fact_confirmation
lazy from zagent.actions.memory.scheduling import schedule_guard
lazy from zagent.actions.onboarding.promotion import claim_interview
lazy from zagent.store.channels.leads import mark_lead_answered
lazy from zagent.store.managers import unassign_manager


def handle_event(tx: Transaction, event: events.Event) -> None:
    match event:
        case events.UserActionRecorded(room):
            schedule_guard(tx, room)
        case events.RoomCreated(room):
            seed_room_memory(tx, room)
            schedule_follow_up_check(tx, room)
        case events.DealActivityRecorded(room):
            schedule_follow_up_check(tx, room)
        case events.NotificationCreated(room, message, channels):
            for channel in channels:
                enqueue_notification(tx, room, message.side, channel, message.seq)
            schedule_after_notification(tx, room, message)
        case events.AgentPaused(room):
            report_withheld_email(tx, room)
            reassign_pending_turns(tx, room)
        case events.ReviewToggled(room):
            restart_visitor_turns(tx, room)
        case events.ReplyReleaseStarted(room):
            resume_email_replies(tx, room)
        case events.ReplyReleased(room, tool_calls, answered_seq):
            apply_deferred_tool_calls(tx, room, tool_calls, answered_seq)
        case events.InvoiceReminderReleased(room, invoice_id, text):
            deliver_reviewed_reminder(tx, room, invoice_id, text)
        case events.WakeScheduled(room, side):
            sync_account_memory(tx, room, side)
        case events.GuestSignedIn(account, guest_id, user):
            claim_interview(tx, account, guest_id)
            claim_guest_rooms(tx, account, guest_id, user)
        case events.AssetReady(room):
            enqueue_comparison(tx, room)
        case events.OfferVersionCreated(room, offer):
            mark_lead_answered(tx, room.id)
            enqueue_agreement_jobs(tx, room, offer)
        case events.BrandApprovalAccepted(room, offer):
            commit_offer_to_budget(tx, room, offer)
        case events.ApprovalRecorded(offer, approval):
            record_signature(tx, offer, approval)
        case events.DealBooked(room, offer):
            record_booking(tx, offer)
            sync_items(tx, offer)
            create_invoices(tx, offer)
            save_deal_to_memory(tx, room, offer)
        case events.DealAmended(room, offer, previous_terms):
            record_booking(tx, offer, is_amendment=True)
            sync_items(tx, offer)
            apply_amended_terms(tx, room, offer, previous_terms)
            enqueue_agreement_jobs(tx, room, offer)
            save_deal_to_memory(tx, room, offer)
        case events.BookedDealEnded(room, offer):
            save_deal_to_memory(tx, room, offer)
        case events.MemoryDecisionAnswered(decision, is_still_true):
            apply_fact_confirmation(tx, decision, is_still_true)
        case events.MemberRemoved(account_id, user_id):
            unassign_manager(tx, account_id, user_id)
            disconnect_member_channels(tx, account_id, user_id)
        case _:
            assert_never(event)
