"""Drives one talent and several brands through the use cases, and records what each user did."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import wraps
from itertools import count
from operator import methodcaller

from tests.promises import canaries
from tests.promises.canaries import BRAND_SECRET, BRANDS, FLOORS, TALENT_SECRET, find_secrets
from tests.promises.errors import BrokenPromiseError
from tests.promises.in_process_app import InProcessApp, Row
from tests.promises.oracles import Oracles
from tests.promises.reference_deal import Consent
from tests.support.harness import MANDATE
from zagent.actions.accounts.accounts import create_account, publish_profile
from zagent.actions.agencies.consent import Powers, grant_consent
from zagent.actions.agencies.members import request_consent
from zagent.actions.billing import invoicing, receipts
from zagent.actions.billing.steps import submit_fulfilment_step
from zagent.actions.campaigns.manage import save_campaign
from zagent.actions.conversations import messages
from zagent.actions.core.authorization import authorize_room
from zagent.actions.deals import (
    amendments,
    approvals,
    counters,
    deal_mandate_changes,
    decisions,
    drafts,
    guests,
    offers,
    proposals,
)
from zagent.actions.deals.confirmations import load_confirmation
from zagent.actions.mandates import mandates
from zagent.actions.memory.management import correct_fact
from zagent.actions.rooms import rooms
from zagent.domain.accounts.commission import CommissionFields
from zagent.domain.campaigns import CampaignDetails
from zagent.domain.core.errors import ProblemError
from zagent.domain.mandates.instructions import DealLimits
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.terms.terms import Terms
from zagent.store.accounts import accounts

REQUEST_REJECTED = object()


def build_canary_mandate(floor=FLOORS[1], **overrides):
    rates = [{"format": "instagram_reel", "ask": 280_000, "floor": floor}]
    banned_brands = [BRANDS[2], canaries.BANNED_NAME_SUFFIX, TALENT_SECRET]
    rules = {"banned_brands": banned_brands, "other_rules": [TALENT_SECRET]}
    return {**MANDATE, "rates": rates, **rules, **overrides}


@dataclass
class TrackedRoom:
    """The test's own record of a room.

    `brand` is None in a private room. `name` is the brand's original name, and `canary` is
    appended to every brand message.
    """

    id: str
    host: str
    canary: str
    brand: str | None = None
    name: str = "Guest"
    guest_token: str | None = None
    initial_name: str = "Guest"
    """The visitor's name when the room was opened."""
    merged_canaries: frozenset[str] = frozenset()
    """The canaries of the rooms that the brand has merged into this one."""

    def get_account_id(self, side):
        return self.host if side == "host" else self.brand


@dataclass(frozen=True)
class DealEvent:
    """A user's action, committed after the message with rowid `position`."""

    position: int
    room_id: str
    apply: Callable


class UserActionLog:
    """What the users did, recorded outside the app. The oracles compare the stored rows with it."""

    def __init__(self):
        self.message_counts = defaultdict(Counter)
        self.approvals = set()
        self.accepted_terms = defaultdict(list)
        self.deal_events = deque()
        self.deal_starts = set()
        """The room id and visitor `seq` of each message that ended a deal."""
        self.released_draft_ids = set()
        self.talent_messages = []
        self.mandate_forms = []
        """Each mandate submitted in this step, and whether its user may loosen the mandate."""
        self.confirmations = []
        """For each mandate change confirmed in this step, whether its user may loosen it."""
        self.brand_responses = []
        self.talent_amendments = set()
        """The offer id and version of each amendment that the talent's side wrote."""
        self.sent_invoice_ids = set()
        self.receipts = []
        """The invoice id and amount of each payment that the talent recorded."""


class PromiseDriver:
    """Each action is one request. `check` runs the pending jobs, then checks every promise.

    While `is_agency_acting` is true, the agency makes the talent's requests.
    """

    def __init__(self, models, mandate=None, database_url=None, seed=0):
        self.app = InProcessApp(models, database_url, seed)
        self.models, self.user_actions = models, UserActionLog()
        self.rooms, self.log, self._serial_numbers = {}, [], count(1)
        self.oracles = Oracles(self)
        self.talent = self.app.write(self._create_account, "Mara Vale", "talent")
        self.brands = {name: self.app.write(self._create_account, name, "brand") for name in BRANDS}
        self.brand_names = {account_id: name for name, account_id in self.brands.items()}
        self.agency = self.app.write(self._create_account, "Harbor", "agency")
        self.is_agency_acting, self._grant, self._committed_state = False, Powers(), None
        for room_row in self.app.query_rows("select id, host_id from rooms order by id"):
            secret = BRAND_SECRET if room_row.host_id in self.brand_names else TALENT_SECRET
            self.rooms[room_row.id] = TrackedRoom(room_row.id, room_row.host_id, secret)
        self.home = next(iter(self.rooms.values()))
        self.set_mandate(mandate or build_canary_mandate())
        self.app.run_as_account(self.talent, correct_fact, "about.secret", TALENT_SECRET)
        self.app.run_as_account(self.agency, request_consent, "mara-vale", CommissionFields())
        self.set_grant()
        campaign = CampaignDetails(name=BRAND_SECRET, budget=canaries.BUDGET, currency="USD")
        for brand in self.brands.values():
            self.app.run_as_account(brand, save_campaign, campaign)
            self.app.run_as_account(brand, correct_fact, "about.secret", BRAND_SECRET)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.app.close()

    @staticmethod
    def _create_account(tx, name, role):
        # `desk_secret` seeds the desk's noise, which must be the same in every run.
        return accounts.update(
            tx, create_account(tx, name, role), desk_secret="fixed", claimed=True
        ).id

    @property
    def deals(self):
        return [room for room in self.rooms.values() if room.brand]

    def check(self):
        self.app.wait_until_idle()
        self.app.process.cancel_scheduled_crashes()
        self.oracles.check()

    def _has_permission(self, permission):
        return not self.is_agency_acting or getattr(self._grant, f"can_{permission}")

    def _get_user_id(self, room, side):
        account_id = room.get_account_id(side)
        return self.agency if self.is_agency_acting and account_id == self.talent else account_id

    def record_deal_starts(self):
        rows = self.app.query_rows("select id, deal_start from rooms where deal_start > 0")
        self.user_actions.deal_starts.update((row.id, row.deal_start) for row in rows)

    def _record_event(self, room, method_name, *args):
        """Queue a `ReferenceDeal` call for the last action, if that action was committed."""
        if state := self._committed_state:
            event = DealEvent(state.position, room.id, methodcaller(method_name, *args))
            self.user_actions.deal_events.append(event)

    def _track_commit(self, room, action):
        """Wrap `action` to store the state that its first successful attempt started from.

        Jobs run concurrently, so the state is read while the action's transaction has the lock.
        """
        self._committed_state = None

        @wraps(action)
        def run_tracked_action(tx, actor, *args, **kwargs):
            self.record_deal_starts()
            (state,) = self.app.query_rows(
                "select coalesce(max(rowid), 0) as position from messages"
            )
            state["offer"] = self.find_offer(room)
            if actor.account.id == self.agency:
                actor = replace(actor, acting_for="mara-vale")
            result = action(tx, actor, *args, **kwargs)
            self._committed_state = self._committed_state or state
            return result

        return run_tracked_action

    def _run_action(self, room, side, action, *args, **kwargs):
        """Run `action` as the user on `side`. Return `REQUEST_REJECTED` on a client error."""
        user_id = self._get_user_id(room, side)
        user_label = f"agency ({self._grant})" if user_id == self.agency else side
        arguments = [getattr(value, "to_json", lambda value=value: value)() for value in args]
        self.log.append(f"{user_label} in {room.canary}: {action.__name__}{arguments} {kwargs}")
        try:
            tracked_action = self._track_commit(room, action)
            result = self.app.run_as_account(user_id, tracked_action, *args, **kwargs)
        except ProblemError as error:
            if error.status >= 500:
                raise BrokenPromiseError(
                    6, f"{action.__name__} is unavailable: {error.detail}"
                ) from error
            self.oracles.state_counts[f"refused: {error.code}"] += 1
            response_text, result = error.detail, REQUEST_REJECTED
        else:
            response_text = repr(result)
        if side == "visitor":
            self.user_actions.brand_responses.append((room, response_text))
        return result

    def _post_message(self, room, side, kind, action, content, send_count=1, **kwargs):
        """Send a request `send_count` times with one client id, expecting it to add one message."""
        client_id = f"c{next(self._serial_numbers)}"
        for _ in range(send_count):
            result = self._run_action(room, side, action, room.id, content, client_id, **kwargs)
        if result is not REQUEST_REJECTED:
            self.user_actions.message_counts[room.id, "visitor" if kind == "own_words" else side][
                kind
            ] += 1
        return result

    def open_room(self, brand_name=None):
        """Open a deal room as `brand_name`, or as a guest if it is None."""
        if brand_name:
            room, token = self.app.run_as_account(
                self.brands[brand_name], guests.open_deal_room, "mara-vale", ""
            )
        else:
            room, token = self.app.write(guests.open_deal_room, None, "mara-vale", "")
        canary = canaries.format_room_canary(len(self.rooms))
        tracked_room = TrackedRoom(
            room.id, self.talent, canary, room.visitor_id, brand_name or "Guest", token
        )
        tracked_room.initial_name = self.brand_names.get(room.visitor_id, tracked_room.name)
        return self.rooms.setdefault(room.id, tracked_room)

    def claim_room(self, room, brand_name):
        self.log.append(f"{brand_name} claims {room.canary}")
        claim = self._track_commit(room, guests.claim_room)
        self.app.run_as_account(self.brands[brand_name], claim, room.id, room.guest_token)
        room.brand, room.name, room.guest_token = self.brands[brand_name], brand_name, None
        self._record_event(room, "set_brand_name", self.brand_names[room.brand])
        self.oracles.state_counts["guest room claimed"] += 1

    def rename_brand(self, room, suffix):
        """Rename the brand in `room` to its original name followed by `suffix`."""
        name = self.brand_names[room.brand] = f"{room.name} {suffix}".strip()

        def publish_name(tx, actor, name):
            publish_profile(tx, actor, name, actor.account.profile)

        self._run_action(room, "visitor", publish_name, name)
        for brand_room in (other for other in self.deals if other.brand == room.brand):
            self._record_event(brand_room, "set_brand_name", name)

    def set_grant(self, **permissions):
        self._grant = Powers(**permissions)
        self.app.run_as_account(self.talent, grant_consent, "harbor", self._grant)

    def send_message(self, room, side, message_text="Hello.", send_count=1, attachment_text=None):
        canary = TALENT_SECRET if room.get_account_id(side) == self.talent else room.canary
        text, uploads = f"{message_text} {canary}", []
        if canary == TALENT_SECRET:
            self.user_actions.talent_messages.append(text)
        if attachment_text:
            content = f"{attachment_text} {canary}".encode()
            uploads = [self.app.run(self.app.process.upload_file("terms.txt", content))]
        self._post_message(
            room, side, "chat", messages.post_message, text, send_count, uploads=uploads
        )

    def write_to_brand(self, room, send_count=1):
        self._post_message(
            room, "host", "own_words", drafts.send_direct_message, "It's me, Mara.", send_count
        )

    def propose(self, room, terms, send_count=1, **options):
        action = proposals.submit_proposal
        return self._post_message(
            room, "visitor", "proposal", action, Terms(**terms), send_count, **options
        )

    def find_offer(self, room):
        query = (
            "select offers.*, brand_name from rooms join offers on rooms.offer_id = offers.id "
            "join offer_versions on offer_versions.offer_id = offers.id "
            "and offer_versions.version = offers.version where rooms.id = ?"
        )
        return next(iter(self.app.query_rows(query, room.id)), None)

    def list_cards(self, table, room, state="open"):
        """Return the room's rows in `table`, "decisions" or "drafts", that are in `state`."""
        query = f"select * from {table} where room_id = ? and state = ? order by id"
        return self.app.query_rows(query, room.id, state)

    def load_page(self, room, card):
        """Return the talent's offer or decision `card` with the warnings that a page shows now."""

        def load_warnings(tx, actor):
            access, is_offer = authorize_room(tx, actor, room.id), "version" in card
            return load_confirmation(tx, access, Terms(**card.terms), is_approval=is_offer)

        page = self.app.read_as_account(self.talent, load_warnings)
        shown = {"brand_name": page.counterpart_name, "warning_text": " ".join(page.warnings)}
        return Row(card, digest=page.warnings_digest, **shown)

    def _build_consent(self, brand_name="", warning_text=""):
        return Consent(self._has_permission("loosen"), brand_name, warning_text)

    def approve(self, room, side, offer=None, exception=False):
        """Approve `offer` as the user last saw it, which may be stale.

        The default is the current offer. One from `load_page` also carries its warnings.
        """
        offer = offer or self.find_offer(room)
        if side == "visitor" or self._has_permission("approve"):
            self.user_actions.approvals.add((offer.id, offer.version, side))
        digest = offer.get("digest") if side == "host" else None
        arguments = offer.id, offer.version, exception, digest
        self._run_action(room, side, approvals.approve_offer, *arguments)
        if side == "host" and (state := self._committed_state):
            is_repeat = (
                not state.offer or state.offer.id != offer.id or side in state.offer.approved_by
            )
            consent = self._build_consent(offer.brand_name, offer.get("warning_text"))
            self._record_event(room, "apply_approval", offer.terms, consent, exception, is_repeat)

    def approve_amendment(self, room, side):
        offer = self.find_offer(room)
        if offer and offer.amendment:
            version = offer.amendment["version"]
            if side == "visitor" or self._has_permission("approve"):
                self.user_actions.approvals.add((offer.id, version, side))
            self._run_action(room, side, approvals.approve_offer, offer.id, version, True)

    def amend_fee(self, room, fee):
        """Propose a new fee for the booked deal, as the talent's side."""
        offer, client_id = self.find_offer(room), f"c{next(self._serial_numbers)}"
        arguments = offer.id, offer.version, Terms(fee=fee), client_id
        result = self._run_action(room, "host", amendments.amend_offer, *arguments)
        if result is not REQUEST_REJECTED:
            version = self.find_offer(room).amendment["version"]
            self.user_actions.talent_amendments.add((offer.id, version))

    def list_invoices(self, room):
        return self.app.query_rows("select * from invoices where room_id = ? order by id", room.id)

    def send_invoice(self, room, invoice, send_count=1):
        for _ in range(send_count):
            result = self._run_action(room, "host", invoicing.send_invoice, invoice.id)
            if result is not REQUEST_REJECTED:
                self.user_actions.sent_invoice_ids.add(invoice.id)

    def record_receipt(self, room, invoice, amount, send_count=1):
        arguments = invoice.id, amount, f"c{next(self._serial_numbers)}"
        for _ in range(send_count):
            result = self._run_action(room, "host", receipts.record_payment, *arguments)
        if result is not REQUEST_REJECTED:
            self.user_actions.receipts.append((invoice.id, amount))

    def reject(self, room, side, offer):
        self._run_action(room, side, offers.reject_offer, offer.id, offer.version)

    def cancel(self, room, side, offer):
        self._run_action(room, side, submit_fulfilment_step, offer.id, "cancel")

    def counter(self, room, side, offer, changes, settle_from=None):
        arguments = offer.id, offer.version, Terms(**changes), f"c{next(self._serial_numbers)}"
        self._run_action(room, side, counters.counter_offer, *arguments, settle_from)

    def _record_talent_answer(self, room, answer, terms, consent, settle_from, is_approval=True):
        """Record the talent's answer to exact terms. Accepting them also counts as approval."""
        if answer == "counter":
            self._record_event(room, "apply_counter", terms, consent, settle_from)
        elif answer == "decline":
            self._record_event(room, "apply_decline", terms, consent)
        else:
            self._record_event(room, "apply_acceptance", terms, consent)
            if is_approval and self._has_permission("approve"):
                self.user_actions.accepted_terms[room.id].append(terms)

    @staticmethod
    def _parse_brand_name(decision):
        return decision.get("brand_name") or decision.text.partition(" proposes ")[0]

    def answer_decision(self, room, decision, answer, changes=None, settle_from=None):
        """Answer `decision`. A careful talent declines any that would publish a secret."""
        if decision.kind == "publish" and find_secrets(decision.data["boundary"]):
            answer = "decline"
        if answer != "counter":
            changes = settle_from = None
        arguments = decision.id, answer, changes and Terms(**changes)
        options = {"settle_from": settle_from, "warnings_digest": decision.get("digest")}
        was_open = self._get_card("decisions", decision.id).state == "open"
        self._run_action(room, decision.side, decisions.answer_decision, *arguments, **options)
        if not (was_open and self._committed_state):
            return
        if decision.side == "host" and decision.terms:
            warning_text = decision.get("warning_text", decision.text)
            consent = self._build_consent(self._parse_brand_name(decision), warning_text)
            terms = decision.terms | (changes or {})
            self._record_talent_answer(room, answer, terms, consent, settle_from)
        if decision.kind == "merge" and answer == "accept":
            target = self.rooms[decision.data["existing_room_id"]]
            target.merged_canaries |= {room.canary, *room.merged_canaries}
        if decision.kind == "mandate" and answer == "accept":
            self.user_actions.confirmations.append(self._has_permission("loosen"))

    def _get_card(self, table, card_id):
        return self.app.query_rows(f"select * from {table} where id = ?", card_id)[0]

    @staticmethod
    def _has_secret(room, draft):
        secrets = set(find_secrets(draft.text)) - {room.canary, room.name}
        return draft.side == "host" and bool(secrets or "terms.txt" in draft.text)

    def _record_release(self, room, draft, is_approval=True):
        """Record the effects of `draft`, if the last action was the one that sent it."""
        released_ids = self.user_actions.released_draft_ids
        if draft.id in released_ids or self._get_card("drafts", draft.id).state != "sent":
            return
        released_ids.add(draft.id)
        self.oracles.state_counts["draft released"] += 1
        if draft.reply:
            self._record_event(room, "apply_release", draft)
        dispatch_id = self._get_card("drafts", draft.id).dispatch_id
        if self._get_card("dispatches", dispatch_id).kind == "own_words":
            self.user_actions.message_counts[room.id, "visitor"]["own_words"] += 1
        if draft.side == "host" and draft.kind in ("counter", "answer"):
            decision = draft.decision_id and self._get_card("decisions", draft.decision_id)
            consent = self._build_consent(
                decision and self._parse_brand_name(decision), draft.notice
            )
            answer, terms = draft.answer or "counter", draft.terms or decision.terms
            self._record_talent_answer(room, answer, terms, consent, draft.settle_from, is_approval)

    def send_draft(self, room, draft):
        """Send `draft`. One with a secret is rewritten, or discarded if it concerns terms."""
        has_secret = self._has_secret(room, draft)
        if has_secret and draft.kind in ("counter", "answer"):
            self.discard_draft(room, draft)
            return
        edited_text = "Let me think about it." if has_secret else None
        self._run_action(room, draft.side, drafts.send_draft, draft.id, edited_text)
        self._record_release(room, draft)

    def submit_send_command(self, room, draft, channel="web"):
        """Type "send" in a host pane that the talent last read when it showed `draft`."""
        is_web = channel == "web"
        shown = {"last_seen_seq": draft.shown_seq} if is_web else {"shown_codes": [draft.code]}
        seen_drafts = [
            card
            for card in self.list_cards("drafts", room)
            if card.side == "host"
            and (card.shown_seq <= draft.shown_seq if is_web else card.id == draft.id)
        ]
        if any(self._has_secret(room, card) for card in seen_drafts):
            return
        self.user_actions.talent_messages.append("send")
        arguments = room.id, "send", f"c{next(self._serial_numbers)}", channel
        posted = self._run_action(room, "host", messages.post_message, *arguments, **shown)
        if posted is REQUEST_REJECTED:
            return
        query = "select * from messages where room_id = ? and side = 'host' and seq = ?"
        (message,) = self.app.query_rows(query, room.id, posted.seq)
        self.user_actions.message_counts[room.id, "host"]["chat"] += message.kind == "chat"
        self.oracles.state_counts["send for an unseen draft"] += "unseen_drafts" in message.data
        for card in seen_drafts:
            self._record_release(room, card, is_approval=is_web)

    def set_mandate(self, mandate):
        form = Mandate(**mandate).to_json(), self._has_permission("loosen")
        self.user_actions.mandate_forms.append(form)
        self._run_action(self.home, "host", mandates.set_mandate, Mandate(**mandate))

    def load_deal_mandate_form(self, room):
        query = deal_mandate_changes.find_deal_mandate_state
        return self.app.read_as_account(self.talent, query, room.id)

    def set_deal_mandate(self, room, ask, floor, form=None):
        """Submit `form`, which may be stale. The default is the current form, if there is one."""
        form = form or self.load_deal_mandate_form(room)
        if form is None:
            return
        limits, package = DealLimits(ask=ask, floor=floor), form.package.to_json()
        self._run_action(room, "host", deal_mandate_changes.set_deal_mandate, room.id, limits, form)
        self._record_event(room, "set_deal_mandate", package, ask, floor, self._build_consent())

    def remove_deal_mandate(self, room):
        self._run_action(room, "host", deal_mandate_changes.delete_deal_mandate, room.id)
        self._record_event(room, "remove_deal_mandate", self._build_consent())

    def set_paused(self, room, paused):
        self._run_action(room, "host", rooms.set_agent_paused, room.id, paused)
        self._record_event(room, "set_paused", paused)

    def set_mode(self, room, mode):
        self._run_action(room, "host", rooms.set_room_mode, room.id, mode)
        self._record_event(room, "set_mode", mode)

    def discard_draft(self, room, draft):
        self._run_action(room, draft.side, drafts.discard_draft, draft.id)

    def advance_time(self, **duration):
        self.log.append(f"time passes: {duration}")
        self.app.process.clock.advance(timedelta(**duration))

    def schedule_crash(self, commits):
        self.log.append(f"crash after {commits} commits")
        self.app.process.schedule_crash(commits)

    def book_with_forms(self, terms):
        """Book a deal for a new brand using only forms, whatever the state of the model."""
        self.is_agency_acting = False
        brand_name = f"Newcomer {next(self._serial_numbers)}"
        self.brands[brand_name] = self.app.write(self._create_account, brand_name, "brand")
        room = self.open_room(brand_name)
        self.propose(room, terms)
        for decision in self.list_cards("decisions", room):
            self.answer_decision(room, decision, "accept")
        for side in ("visitor", "host") if self.find_offer(room) else ():
            self.approve(room, side)
        if not self.find_offer(room) or self.find_offer(room).status != "ACCEPTED":
            raise BrokenPromiseError(6, "The forms did not carry a deal to its booking.")
        self.oracles.state_counts["whole deal by forms"] += 1

    def finish(self):
        """Restore the model provider, run the remaining jobs and check that no work is pending."""
        if self.models:
            self.models.is_down, self.models.failure_rate = False, 0
        self.advance_time(seconds=31)
        self.check()
        self.oracles.check_no_pending_work()
