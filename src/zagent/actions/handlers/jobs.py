"""The handler of each job type."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from zagent.actions.core import jobs
from zagent.actions.core.container import Services
from zagent.store.core.jobs import Job, JobRow
lazy from zagent.actions.agencies import import_batches, invitations
lazy from zagent.actions.agreements import comparison, drafting
lazy from zagent.actions.assets import links, reading, storage
lazy from zagent.actions.billing import instalments, payees, reconcile, webhooks
lazy from zagent.actions.channels import inbound
lazy from zagent.actions.channels.mail import billing as mail_billing
lazy from zagent.actions.channels.mail import (
    inboxes,
    mailbox_alert_emails,
    mailbox_replies,
    sign_in,
    signing_emails,
    unconfirmed,
)
lazy from zagent.actions.channels.mail import invitations as mail_invitations
lazy from zagent.actions.channels.mail import sending as mail_sending
lazy from zagent.actions.channels.sms import phones, receiving, statuses
lazy from zagent.actions.channels.sms import sending as sms_sending
lazy from zagent.actions.conversations import turns
lazy from zagent.actions.deals import extraction, offers
lazy from zagent.actions.follow_ups import runner
lazy from zagent.actions.mandates import mandates
lazy from zagent.actions.memory import archive, distil, guard, old_facts
lazy from zagent.actions.morning_digest import sending as digest_sending
lazy from zagent.actions.operations import pruning, stopped_jobs
lazy from zagent.actions.privacy import deletion
lazy from zagent.actions.read_tools.execution import execute_for_persona

type JobHandler = Callable[[Services, Any, JobRow], Awaitable[None]]
"""Commits its effects with `worker.finish(job_row, ...)`, so that they happen exactly once."""

# Each value is a function, so that a handler's module is imported when its first job runs.
JOB_HANDLERS: frozendict[type[Job], Callable[[], JobHandler]] = frozendict(
    {
        jobs.SendSignInLink: lambda: sign_in.send_sign_in_link,
        jobs.SendInvitation: lambda: mail_invitations.run_send_invitation_job,
        jobs.ReadLinks: lambda: links.run_fetch_links_job,
        jobs.SummarizeAsset: lambda: reading.summarize_asset,
        jobs.CleanUpMedia: lambda: storage.enqueue_media_deletions,
        jobs.DeleteMedia: lambda: storage.delete_unreferenced_media,
        jobs.EraseAccount: lambda: deletion.erase_account,
        jobs.ResumeRosterImport: lambda: import_batches.resume_import,
        jobs.TruncateWal: lambda: deletion.truncate_wal,
        jobs.PruneData: lambda: pruning.prune_data,
        jobs.UpdateOfferNames: lambda: offers.run_update_offer_names_job,
        jobs.FlagOffer: lambda: mandates.run_flag_offer_job,
        jobs.WriteOffer: lambda: extraction.extract_offer_terms,
        jobs.UpdateOffer: lambda: extraction.extract_offer_terms,
        jobs.DistilMemory: lambda: distil.distil_pane_memory,
        jobs.AuditRoom: lambda: guard.audit_room,
        jobs.ArchiveMemory: lambda: archive.archive_pane_memory,
        jobs.ConfirmOldFacts: lambda: old_facts.request_stale_fact_confirmations,
        jobs.DraftAgreement: lambda: drafting.draft_agreement,
        jobs.CompareContracts: lambda: comparison.compare_next_contract,
        jobs.ReconcileCheckout: lambda: reconcile.reconcile_checkout,
        jobs.DraftDueInvoices: lambda: instalments.run_draft_invoices_job,
        jobs.SendBillingEmail: lambda: mail_billing.send_billing_email,
        jobs.CheckPayee: lambda: payees.check_payee,
        jobs.HandleStripeEvent: lambda: webhooks.handle_stripe_event,
        jobs.GenerateReply: lambda: partial(
            turns.run_reply_turn,
            # The lambda defers a 60 ms import until a persona calls a read tool.
            execute_read_tool=lambda *arguments: execute_for_persona(*arguments),
        ),
        jobs.WakePersona: lambda: turns.run_wake_turn,
        jobs.ApplyReplyCode: lambda: inbound.execute_reply_code,
        jobs.DeliverEmail: lambda: mail_sending.deliver_pending_email,
        jobs.SendSigningLink: lambda: signing_emails.run_send_signing_link_job,
        jobs.SendEmailCopy: lambda: mail_sending.send_cc_email,
        jobs.PollMailboxReplies: lambda: mailbox_replies.poll_replies,
        jobs.ReadMailboxReply: lambda: mailbox_replies.read_reply,
        jobs.SendMailboxAlert: lambda: mailbox_alert_emails.send_mailbox_alert,
        jobs.PollInbox: lambda: inboxes.poll_inbox,
        jobs.RereadEmail: lambda: inboxes.retry_inbound_email,
        jobs.DeliverSms: lambda: sms_sending.deliver_pending_sms,
        jobs.CheckSmsStatus: lambda: statuses.poll_sms_status,
        jobs.ReceiveSms: lambda: receiving.process_inbound_sms,
        jobs.SendPhoneCode: lambda: phones.send_verification_code,
        jobs.ScheduleDigests: lambda: digest_sending.schedule_digests,
        jobs.SendDigest: lambda: digest_sending.send_digest,
        jobs.SendConfirmationRequest: lambda: unconfirmed.send_confirmation_request,
        jobs.ReportStoppedJob: lambda: stopped_jobs.report_stopped_job,
        jobs.SendOperatorAlert: lambda: stopped_jobs.send_operator_alert,
        jobs.CheckFollowUps: lambda: runner.run_follow_ups_job,
        jobs.SendAgencyInvitation: lambda: invitations.send_invitation_email,
    }
)
_JOB_TYPES = frozendict({job_type.kind: job_type for job_type in JOB_HANDLERS})


async def handle_job(services: Services, job_row: JobRow) -> None:
    job_type = _JOB_TYPES[job_row.kind]
    await JOB_HANDLERS[job_type]()(services, job_row.to_job(job_type), job_row)
