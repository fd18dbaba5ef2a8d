"""Every job type. `handlers/jobs.py` maps each one to its handler."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from zagent.domain.channels.reply_codes import Verb
from zagent.domain.core.values import Side
from zagent.domain.rooms.message_data import DocumentReference
from zagent.store.core.jobs import Job


def format_turn_group(room_id: str, side: Side) -> str:
    """Return the concurrency group of a pane's turns, so that one runs at a time."""
    return f"turn:{room_id}:{side}"


def format_offer_group(room_id: str) -> str:
    return f"offer:{room_id}"


def format_memory_group(room_id: str) -> str:
    """Return the concurrency group that serializes a room's Distil, Guard and Arvist jobs."""
    return f"memory:{room_id}"


def format_payment_group(offer_id: str) -> str:
    return f"payment:{offer_id}"


def format_erasure_group(account_id: str) -> str:
    return f"erase:{account_id}"


@dataclass(frozen=True)
class RoomJob(Job):
    room_id: str


@dataclass(frozen=True)
class PaneJob(RoomJob):
    side: Side


class _DeduplicatedJob(Job):
    """A job of which each concurrency group has at most one pending."""

    @property
    def deduplication_key(self) -> str | None:
        return self.concurrency_group


class _TurnJob(PaneJob):
    @property
    def concurrency_group(self) -> str:
        return format_turn_group(self.room_id, self.side)


class _MemoryJob(RoomJob):
    @property
    def concurrency_group(self) -> str:
        return format_memory_group(self.room_id)


class _AssetJob(RoomJob):
    """Comparisons share this group with summaries, which identify the contracts."""

    @property
    def concurrency_group(self) -> str:
        return f"assets:{self.room_id}"


@dataclass(frozen=True)
class SendSignInLink(Job):
    """Email a sign-in link. `name` and `role` are for an account that does not exist yet."""

    kind = "send_sign_in"
    email: str
    name: str | None
    role: str | None
    guest_id: str | None
    next_path: str | None
    is_participant: bool = False
    """True if the link opens a room of someone in Cc, who is not asked for a name or a role."""


@dataclass(frozen=True)
class SendInvitation(Job):
    """Email the link that accepts an invitation."""

    kind = "accounts.send_invitation"
    invitation_id: str


@dataclass(frozen=True)
class ReadLinks(_AssetJob, PaneJob):
    """Fetch the links in a pane's messages when the persona is disabled, so no reply job runs."""

    kind = "assets.read_links"


@dataclass(frozen=True)
class SummarizeAsset(_AssetJob):
    """Summarize a file or web page with a model."""

    kind = "assets.summarise"
    asset_id: str


@dataclass(frozen=True)
class CleanUpMedia(Job):
    """Enqueue `DeleteMedia` for each of `media_keys`."""

    kind = "assets.clean_up_media"
    media_keys: Sequence[str]


@dataclass(frozen=True)
class DeleteMedia(Job):
    """Delete one stored file, unless an asset references it or an upload has a lease on it."""

    kind = "assets.delete_media"
    media_key: str
    lease_id: str | None = None
    """Set on the delayed job that serves as an upload's lease until its asset is stored."""

    @property
    def concurrency_group(self) -> str:
        return f"media:{self.media_key}"

    @property
    def deduplication_key(self) -> str | None:
        return self.lease_id


@dataclass(frozen=True)
class EraseAccount(Job):
    """Erase a deleted account's data in batches. `user_ids` are the users deleted with it."""

    kind = "privacy.erase_account"
    account_id: str
    user_ids: Sequence[str]
    last_room_id: str = ""
    """The last room that was closed or deleted, after which a retry resumes."""

    @property
    def concurrency_group(self) -> str:
        return format_erasure_group(self.account_id)


@dataclass(frozen=True)
class ResumeRosterImport(Job):
    """Finish an interrupted import if it was committed, and otherwise discard its batches.

    The importing process postpones this job at each batch.
    """

    kind = "agencies.resume_import"
    agency_id: str
    import_id: str

    @property
    def deduplication_key(self) -> str:
        return f"roster-import:{self.import_id}"


@dataclass(frozen=True)
class TruncateWal(Job):
    """Empty SQLite's write-ahead log, in which erased rows are still readable."""

    kind = "privacy.truncate_wal"


@dataclass(frozen=True)
class FlagOffer(RoomJob):
    """Notify the talent if a mandate change has put the open offer outside the mandate."""

    kind = "flag_offer"
    previous_version: int


@dataclass(frozen=True)
class UpdateOfferNames(RoomJob):
    """Create a new version of the open offer if a party was renamed."""

    kind = "update_offer_names"


@dataclass(frozen=True)
class ExtractOffer(RoomJob):
    """Extract terms from the visitor pane, then forward the dispatches in `relay_ids`."""

    relay_ids: Sequence[str]
    deal_start: int

    @property
    def concurrency_group(self) -> str:
        return format_offer_group(self.room_id)


@dataclass(frozen=True)
class WriteOffer(ExtractOffer):
    """Run Offer-Gen."""

    kind = "write_offer"


@dataclass(frozen=True)
class UpdateOffer(ExtractOffer):
    """Run Offer-Update."""

    kind = "update_offer"


@dataclass(frozen=True)
class DistilMemory(_MemoryJob, PaneJob):
    """Run Distil on a pane's new messages."""

    kind = "memory.distil"
    mandate_version: int | None
    """The mandate version at enqueue time, or None if these messages cannot change a mandate."""

    @property
    def deduplication_key(self) -> str:
        return f"distil:{self.room_id}:{self.side}"


@dataclass(frozen=True)
class AuditRoom(_MemoryJob):
    """Run Guard once the room is idle, or without waiting if `is_immediate`."""

    kind = "memory.guard"
    is_immediate: bool = False

    @property
    def deduplication_key(self) -> str | None:
        return None if self.is_immediate else f"guard:{self.room_id}"


@dataclass(frozen=True)
class ArchiveMemory(_MemoryJob, PaneJob):
    """Run Arvist on a pane's unreviewed facts."""

    kind = "memory.archive"

    @property
    def deduplication_key(self) -> str:
        return f"archive:{self.room_id}:{self.side}"


@dataclass(frozen=True)
class ConfirmOldFacts(Job):
    """Ask an account whether its oldest facts are still true."""

    kind = "memory.confirm_old_facts"
    account_id: str

    @property
    def deduplication_key(self) -> str:
        return f"old-facts:{self.account_id}"


@dataclass(frozen=True)
class DraftAgreement(RoomJob, _DeduplicatedJob):
    """Draft an offer's agreement. A draft of replaced terms is retried once."""

    kind = "agreements.write"
    offer_id: str
    is_retry: bool

    @property
    def concurrency_group(self) -> str:
        return f"agreement:{self.offer_id}"


@dataclass(frozen=True)
class CompareContracts(_AssetJob):
    """Compare the room's next pending contract with its offer."""

    kind = "agreements.compare"

    @property
    def deduplication_key(self) -> str:
        return f"compare:{self.concurrency_group}"


@dataclass(frozen=True)
class ReconcileCheckout(RoomJob):
    """Fetch a payment's state from Stripe, then make any transfer or refund that is due."""

    kind = "payments.reconcile"
    checkout_id: str
    offer_id: str
    is_poll: bool

    @property
    def concurrency_group(self) -> str:
        return format_payment_group(self.offer_id)

    @property
    def deduplication_key(self) -> str:
        # Separate keys, so that a delayed poll does not postpone a job that is due now.
        return f"{'poll' if self.is_poll else 'reconcile'}:{self.checkout_id}"


@dataclass(frozen=True)
class DraftDueInvoices(RoomJob):
    """Draft the deal's invoices whose date has come."""

    kind = "invoices.draft"
    offer_id: str

    @property
    def deduplication_key(self) -> str:
        return f"draft-invoices:{self.offer_id}"


@dataclass(frozen=True)
class SendBillingEmail(RoomJob):
    """Email an invoice, a credit note or a reminder to the deal's billing contact."""

    kind = "invoices.send_email"
    invoice_id: str
    purpose: Literal["invoice", "credit_note", "reminder"]
    message_key: str
    """Makes the Message-ID, which a retry reuses. For a credit note, it is that note's id."""

    @property
    def concurrency_group(self) -> str:
        return f"invoice-email:{self.invoice_id}"


@dataclass(frozen=True)
class CheckPayee(Job):
    """Ask Stripe whether a talent's account can receive transfers."""

    kind = "payments.check_payee"
    talent_id: str
    remaining_polls: int

    @property
    def concurrency_group(self) -> str:
        return f"payee:{self.talent_id}"

    @property
    def deduplication_key(self) -> str:
        return f"poll:{self.concurrency_group}" if self.remaining_polls else self.concurrency_group


@dataclass(frozen=True)
class HandleStripeEvent(Job):
    """Route a stored webhook event to its checkout or payee."""

    kind = "payments.handle_event"
    event_id: str


@dataclass(frozen=True)
class GenerateReply(_TurnJob, _DeduplicatedJob):
    """Answer a pane's unanswered messages."""

    kind = "reply"


@dataclass(frozen=True)
class WakePersona(_TurnJob):
    """Have a pane's persona deliver its queued dispatches."""

    kind = "wake"

    @property
    def deduplication_key(self) -> str:
        return f"wake:{self.concurrency_group}"


@dataclass(frozen=True)
class ApplyReplyCode(_TurnJob):
    """Apply a code such as `YES 4` to its decision or draft."""

    kind = "channels.apply_reply_code"
    card_id: str
    verb: Verb
    user_id: str | None = None
    """The user who sent the code."""
    text: str | None = None
    """What to send in place of the draft's text."""


@dataclass(frozen=True)
class DeliverEmail(PaneJob, _DeduplicatedJob):
    """Send a pane's pending messages as one email."""

    kind = "mail.deliver"
    user_id: str = ""
    """The recipient in a host pane. Each has their own job, so failures are independent."""

    @property
    def concurrency_group(self) -> str:
        return f"email:{self.room_id}:{self.side}:{self.user_id}".removesuffix(":")


@dataclass(frozen=True)
class SendEmailCopy(RoomJob):
    """Send one Cc recipient their copy of an email to the brand."""

    kind = "mail.copy"
    recipient: str
    subject: str
    paragraphs: Sequence[object]
    """The `Block`s of the body, which are dictionaries once the job has been stored."""
    references: Sequence[str]
    last_seq: int
    documents: Sequence[DocumentReference] = ()
    sender_name: str | None = None
    authorship_line: str = ""


@dataclass(frozen=True)
class SendSigningLink(RoomJob):
    """Email the brand's signer or contact a private link, if the offer awaits their signature."""

    kind = "mail.signing_link"
    offer_id: str


@dataclass(frozen=True)
class InboxJob(Job):
    """A job that reads an IMAP inbox."""

    inbox_id: str

    @property
    def concurrency_group(self) -> str:
        return f"inbox:{self.inbox_id}"


@dataclass(frozen=True)
class PollInbox(InboxJob, _DeduplicatedJob):
    """Process new emails, then enqueue the next poll."""

    kind = "mail.poll"


@dataclass(frozen=True)
class RereadEmail(InboxJob):
    """Retry one email that a poll could not process."""

    kind = "mail.reread"
    uid_validity: int
    uid: int
    failed_fetch_count: int = 0


@dataclass(frozen=True)
class PollMailboxReplies(InboxJob):
    """Find the replies to known threads in a user's INBOX, then enqueue the next poll."""

    kind = "mail.poll_replies"

    @property
    def deduplication_key(self) -> str:
        return f"replies:{self.concurrency_group}"


@dataclass(frozen=True)
class ReadMailboxReply(InboxJob):
    """Fetch and process one reply from a user's INBOX."""

    kind = "mail.read_reply"
    uid_validity: int
    uid: int
    failed_fetch_count: int = 0


@dataclass(frozen=True)
class SendMailboxAlert(Job):
    """Email a user that their connected mailbox has failed."""

    kind = "mail.mailbox_alert"
    user_id: str
    text: str


@dataclass(frozen=True)
class DeliverSms(PaneJob, _DeduplicatedJob):
    """Send a pane's pending messages as one SMS."""

    kind = "sms.deliver"

    @property
    def concurrency_group(self) -> str:
        return f"sms:{self.room_id}:{self.side}"


@dataclass(frozen=True)
class CheckSmsStatus(Job):
    """Ask Twilio for the status of a sent SMS, unless a callback has reported it."""

    kind = "sms.check_status"
    sid: str
    poll_index: int = 0


@dataclass(frozen=True)
class ReceiveSms(Job):
    """Post an inbound SMS to the room of the last outbound one, or to the home room."""

    kind = "sms.receive"
    account_id: str
    last_room_id: str | None
    sid: str
    text: str
    has_media: bool

    @property
    def concurrency_group(self) -> str:
        return f"sms-from:{self.account_id}"


@dataclass(frozen=True)
class SendPhoneCode(_DeduplicatedJob):
    """Send a verification code to an account's new phone number."""

    kind = "sms.send_code"
    account_id: str

    @property
    def concurrency_group(self) -> str:
        return f"phone-code:{self.account_id}"


@dataclass(frozen=True)
class CheckFollowUps(RoomJob):
    """Send the room's reminders that are due, and expire its offer if that is due."""

    kind = "follow_ups.check"

    @property
    def deduplication_key(self) -> str:
        return f"follow-up:{self.room_id}"


@dataclass(frozen=True)
class SendAgencyInvitation(Job):
    """Email an agency's invitation, or its request for consent, to a talent."""

    kind = "agencies.send_invitation"
    agency_id: str
    talent_id: str


@dataclass(frozen=True)
class PruneData(_DeduplicatedJob):
    """Delete expired data, then enqueue this job for the next day."""

    kind = "prune"
    prompts_pruned_until: int = 0
    """The Unix time before which no run has a prompt."""

    @property
    def concurrency_group(self) -> str:
        return "prune"


@dataclass(frozen=True)
class ScheduleDigests(_DeduplicatedJob):
    """Enqueue the morning digests that are due, then this job for the next time zone."""

    kind = "digest.schedule"

    @property
    def concurrency_group(self) -> str:
        return "digest-schedule"


@dataclass(frozen=True)
class SendDigest(Job):
    """Email a user's morning digest. They run one at a time, so other jobs are not delayed."""

    kind = "digest.send"
    user_id: str

    @property
    def concurrency_group(self) -> str:
        return "digests"

    @property
    def deduplication_key(self) -> str:
        return f"digest:{self.user_id}"


@dataclass(frozen=True)
class SendConfirmationRequest(Job):
    """Tell a user, at their own address, that an email waits for their confirmation."""

    kind = "mail.request_confirmation"
    email_id: str


@dataclass(frozen=True)
class ReportStoppedJob(RoomJob):
    """Notify a room of its dead-lettered job, and release what waited for that job."""

    kind = "operations.report_stopped_job"
    job_id: str


@dataclass(frozen=True)
class SendOperatorAlert(Job):
    """Email an operator that a job of `job_kind` was dead-lettered."""

    kind = "operations.send_alert"
    user_id: str
    job_kind: str
