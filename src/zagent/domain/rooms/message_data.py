"""The structured part of a message. Its keys are stored, and the API returns them as `data`."""

from typing import Any, Literal, NotRequired, TypedDict

from zagent.domain.deals.offer import Stage

Channel = Literal["web", "email", "sms", "assistant"]
type TermsJson = dict[str, Any]


class AssetReference(TypedDict):
    id: str
    name: str


DocumentKind = Literal["agreement"]
"""Each kind has a loader in `actions/channels/mail/documents.py`."""


class DocumentReference(TypedDict):
    kind: DocumentKind
    id: str
    version: NotRequired[int]


class _AttachmentFields(TypedDict, total=False):
    assets: list[AssetReference]


class AttachmentFields(_AttachmentFields, total=False, closed=True):
    pass


class _EmailFields(TypedDict, total=False):
    mail: str
    """The id of the original email."""
    set_apart: str
    """Quoted or forwarded text, which is not the sender's own."""


class _CommonFields(TypedDict, total=False):
    terms: TermsJson | None
    news: bool
    """The message is also sent by email or SMS, unless it is read in the web app first."""
    forgotten: bool
    """The text contains a deleted fact, so prompts use the redacted text in `spared` instead."""
    spared: str
    refused: bool
    """The model refused or rejected the message, so later prompts omit its text."""


class PersonData(_CommonFields, _AttachmentFields, _EmailFields, total=False, closed=True):
    """For the kinds `chat`, `form` and `own_words`, written by a person."""

    channel: Channel
    by: str
    """The id of the agency that wrote for the talent."""
    name: str
    """The author's name, if the author is not the owner of the pane."""
    lead: str
    on_page: bool
    """The brand received it directly from its author, so it is not emailed again."""
    handover: bool
    """A host-side user's email that hands its thread to the agent, which replies to it."""
    cannot_sign: bool
    """The author may not sign for the brand, so the message cannot cause an offer's rejection."""
    copied_from: str
    """The id of the original message, in a room that was merged into this one."""
    past_the_limit: bool
    """The email exceeded its thread's limit, so the reply is not emailed."""
    unseen_drafts: list[str]
    """The ids of the open drafts that the author had not been shown, so cannot have released."""


class AgentData(_CommonFields, _AttachmentFields, total=False, closed=True):
    """For the kind `chat`, written by a persona."""

    stage: Stage
    answers: int
    """The `seq` of the last message that this reply responds to. Absent in a wake turn."""
    carries: list[str]
    """The verbatim text of each dispatch that a wake turn delivers."""
    carried_from: str
    """The attribution label of those dispatches, if a user released them for the account."""
    read_records: bool
    """The persona had the results of read tools."""
    read_quoted_text: bool
    """Those results had untrusted text, which the reply can repeat."""


class VerdictData(_CommonFields, total=False, closed=True):
    verdict: str
    smaller: TermsJson
    bundle: TermsJson
    rates: list[str]
    """The formats whose base price the verdict states."""


class _NoticeFields(_AttachmentFields, _EmailFields, total=False):
    offer: str
    decision: str
    draft: str
    documents: list[DocumentReference]
    """Generated documents to attach. The notice is emailed even if it was read on the page."""
    failed_asset: str
    undo_mandate: int
    """The mandate version that the Undo button reverts."""
    deal_mandate: dict[str, int] | None
    """The `ask` and `floor` that were set, or None if they were removed. Host pane only."""
    is_deal_ask: bool
    """The receipt confirms that the deal mandate's ask was sent as a counter."""
    href: str
    label: str
    path: str
    """The target of a plain link. `href` and `label` make a button."""
    sent: bool
    """The receipt confirms a dispatch to the other pane."""
    quoted: bool
    """The text quotes the other party."""
    failed_sms: bool
    """Reports an undelivered SMS, so it is not sent by SMS itself."""
    on_page: bool
    """The message is never sent by email or SMS."""
    unverified: bool
    """`set_apart` is an email that may be forged, so no prompt includes it."""
    whole: bool
    """The text is not truncated in an SMS."""
    reminder: bool
    """The agent reminds a silent brand. A pause withholds it from email."""
    written_offer: bool
    """The talent's side wrote the offer in `terms`, so its email is composed around them."""
    email_text: str
    """What an email to the brand says instead of the text. Without it, no receipt is emailed."""
    note: str
    """The words of the talent's side that the text quotes. An email has them as their author's."""
    asks_to_sign: bool
    """The notice presents terms for the brand's signature, so a later one replaces it in email."""
    delivers_work: bool
    unanswered: bool
    """The persona's reply was empty, or its model call failed permanently."""
    needs_answer: bool
    """The text quotes a brand's message that no persona answered."""
    rates: list[str]
    """The formats whose list prices were shared. Empty for the main formats."""
    paused: bool
    """The notice announces a pause, which drops whatever the agent had not finished saying."""


class NoticeFields(_NoticeFields, total=False, closed=True):
    """The keys that a caller sets on a notice or receipt."""


class NoticeData(_CommonFields, _NoticeFields, total=False, closed=True):
    """For the kinds `notice`, `receipt` and `outage`."""


class SyncData(_CommonFields, total=False, closed=True):
    paths: list[str]


type MessageData = PersonData | AgentData | VerdictData | NoticeData | SyncData
