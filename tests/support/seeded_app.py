"""An app seeded with one resource of every kind and one caller of every role."""

import re
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from secrets import token_hex

import sqlalchemy as sa

from tests.support.assets import share_asset
from tests.support.booking_driver import (
    BookingDriver,
    build_stripe_settings,
    create_assistant_client,
)
from tests.support.fake_stripe import FakeStripe
from tests.support.harness import MANDATE, START_TIME, ApiClient, AppHarness, build_terms
from tests.support.mail_driver import FROM_ADDRESS, build_email, build_forwarded_email
from tests.support.oauth_client import OAuthDriver
from tests.support.page_client import create_acting_client, set_grant
from zagent.actions.accounts.credentials import issue_signing_link
from zagent.actions.channels.subscriptions import ensure_mailbox
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.billing.transfers import Transfer
from zagent.domain.channels.channels import SenderBlock
from zagent.domain.rooms.participants import Participant, derive_participant_id
from zagent.store.billing import payments
from zagent.store.billing.transfers import transfers
from zagent.store.channels import mail
from zagent.store.channels.leads import sender_blocks
from zagent.store.core.columns import metadata
from zagent.store.deals.offers import offers
from zagent.store.oauth import list_user_connections
from zagent.store.participants import participants

FLOOR, BUDGET = 198_765, 7_654_321
RATES = [{"format": "instagram_reel", "ask": 280_000, "floor": FLOOR}]
BUSY_COMMITMENT = {"kind": "busy", "starts_on": "2027-06-01", "ends_on": "2027-06-02"}
CAMPAIGN = {"name": "Spring", "budget": BUDGET, "currency": "USD"}
SCRIPT = "@scenario Tiny\nvisitor: /* Hello */\nreply: /* Hi */\nhost: /* tapedhostline */\n"
SCRIPT += "reply: /* Hi */\n"


@contextmanager
def open_seeded_app(data_directory, **settings):
    """Yield a `SeededApp` with stub models and a fake Stripe server."""
    with ExitStack() as stack:
        stripe = stack.enter_context(FakeStripe())
        options = {
            "mail_from": FROM_ADDRESS,
            "mock_enabled": True,
            **build_stripe_settings(stripe),
            **settings,
        }
        yield SeededApp(
            stack.enter_context(AppHarness(data_directory, stub_models=True, **options)), stripe
        )


class SeededApp:
    """Seed data for authorization and leak tests.

    `ids` maps resource names to ids, and `callers` maps caller names to API clients. Private fields
    contain canary strings.
    """

    def __init__(self, harness, stripe):
        self.harness, self.stripe, self.ids = harness, stripe, {}
        self.talent = harness.create_talent(
            mandate=MANDATE | {"rates": RATES}, email="mara@talent.test"
        )
        self.brand = harness.create_brand(email="dana@nimbus.test")
        self.operator = harness.create_user("Op", "operator")
        self.callers = {}
        for seed in (
            self._seed_callers,
            self._seed_deals,
            self._seed_account_data,
            self._seed_invoice,
            self._seed_participants,
            self._seed_mail,
            self._seed_script,
        ):
            seed()

    def _seed_callers(self):
        harness, talent = self.harness, self.talent
        self.agency, full_agency, pending_agency, revoked_agency, other_agency = (
            harness.create_user(name, "agency", f"{name.lower()}@agency.test")
            for name in ("Plain", "Full", "Asking", "Former", "Unknown")
        )
        set_grant(self.agency, talent)
        set_grant(full_agency, talent, can_approve=True, can_loosen=True)
        set_grant(pending_agency, talent, "requested", can_approve=True, can_loosen=True)
        set_grant(revoked_agency, talent, "revoked", can_approve=True, can_loosen=True)
        other_talent = harness.create_talent("Noor Aziz")
        other_talent.put("/mandate", MANDATE | {"max_payment_days": 45})
        set_grant(other_agency, other_talent)
        new_talent = {"name": "Ira Stone", "email": "ira@talent.test"}
        self.ids["unclaimed"] = self.agency.post("/roster", new_talent)["handle"]
        impersonating_operator = ApiClient(harness, self.operator.token)
        impersonating_operator.headers["X-Plays"] = "host"
        self.callers |= {
            "nobody": ApiClient(harness, None),
            "talent": talent,
            "talent_ai": create_assistant_client(talent),
            "brand": self.brand,
            "brand_ai": create_assistant_client(self.brand),
            "other_talent": other_talent,
            "other_brand": harness.create_brand("Other"),
            "agency": create_acting_client(self.agency, talent),
            "full_agency": create_acting_client(full_agency, talent),
            "agency_ai": create_acting_client(create_assistant_client(full_agency), talent),
            "other_agency": other_agency,
            "former_agency": revoked_agency,
            "former_acting": create_acting_client(revoked_agency, talent),
            "asking_acting": create_acting_client(pending_agency, talent),
            "operator": self.operator,
            "operator_ai": create_assistant_client(self.operator),
            "operator_playing": impersonating_operator,
        }
        self.ids |= {"handle": talent.handle, "agency": self.agency.handle}
        self.ids["manager"] = self.agency.user_id
        transfer = Transfer(
            *("tr_1", self.agency.id, talent.id, "payout", "USD", 100, START_TIME.date(), ""),
            *(
                None,
                None,
                Attribution(
                    user_id=None, user_name="Plain", account_id=talent.id, account_name=talent.name
                ),
                START_TIME,
            ),
        )
        self.ids |= {
            "statement": talent.handle,
            "transfer": harness.write(transfers.insert, transfer).id,
        }

    def _seed_deals(self):
        """Give the brand one room for each deal state."""
        harness, talent, brand = self.harness, self.talent, self.brand

        def create_claimed_deal():
            deal = harness.create_guest_deal(talent)
            deal.claim(brand)
            return deal

        escalated_deal, countered_deal = create_claimed_deal(), create_claimed_deal()
        booked_deal, paid_deal, disputed_deal = (
            BookingDriver(harness, deal=create_claimed_deal()) for _ in range(3)
        )
        # Set directly, because the desk would ask the talent about this term.
        booked_offer = harness.read(offers.get, booked_deal.id)
        sales_terms = booked_offer.terms.with_changes(sales_commission_percent=10)
        harness.write(offers.update, booked_offer, terms=sales_terms)
        sales = {"starts_on": "2027-01-01", "ends_on": "2027-01-01", "sales_amount": 0}
        sales_report = brand.post(f"{booked_deal.path}/sales-reports", sales | {"client_id": "s"})
        deal = create_claimed_deal()
        brief = share_asset(deal.visitor, "brief.txt", b"brandfiletext", "brandpanetext")
        deal.host.queue_reply("Drafted.", ("relay", {"text": "hostdrafttext"}))
        notes = share_asset(deal.host, "notes.txt", b"hostfiletext", "hostpanetext")
        deal.visitor.propose(build_terms())
        escalated_deal.visitor.propose(build_terms(fee=6_000_000, reel_count=20))
        countered_deal.visitor.propose(build_terms())
        stripe_account_id = talent.post("/payouts/stripe")["url"].rpartition("/")[2]
        paid_deal.stripe = self.stripe
        paid_deal.post_webhook(self.stripe.complete_onboarding(stripe_account_id))
        paid_deal.post_webhook(self.stripe.open_dispute(paid_deal.pay()))
        disputed_deal.submit_step(talent, "deliver", "https://example.com/reel")
        disputed_deal.submit_step(brand, "dispute", "disputetext")
        guest_deal, other_guest_deal = (
            harness.create_guest_deal(talent),
            harness.create_guest_deal(talent),
        )
        guest_deal.visitor.send_message("guestpanetext")
        talent.home.send_message("hometext")
        self.callers |= {"guest": guest_deal.brand, "other_guest": other_guest_deal.brand}
        self.ids |= {
            "room": deal.id,
            "guest_room": guest_deal.id,
            "guest_token": guest_deal.brand.token,
            "home": talent.home.room_id,
            "brand_home": brand.home.room_id,
            "offer": deal.host.find_offer()["id"],
            "booked": booked_deal.id,
            "item": brand.get(f"{booked_deal.path}/items")["items"][0]["id"],
            "sales_report": sales_report["id"],
            "disputed": disputed_deal.id,
            "payment": self._find_first_value(payments.checkouts.c.id),
            "draft": deal.host.list_drafts()[0]["id"],
            "brand_draft": countered_deal.visitor.counter({"fee": 250_000})["id"],
            "decision": talent.list_decisions()[0]["id"],
            "asset": brief["id"],
            "host_asset": notes["id"],
        }

    def _seed_account_data(self):
        talent, brand = self.talent, self.brand
        blackout = {"starts_on": "2027-08-01", "ends_on": "2027-08-02"}
        talent.put("/mandate", talent.get("/mandate") | {"blackouts": [blackout]})
        talent.put("/memory/about.plans", {"value": "talentmemorytext"})
        talent.put("/payouts", {"billing_address": "1 Road", "payment_details": "ibantext"})
        brand.put("/memory/about.aims", {"value": "brandmemorytext"})
        campaign_id = brand.post("/campaigns", CAMPAIGN)["id"]
        brand.put(f"/rooms/{self.ids['room']}/campaign", {"campaign_id": campaign_id})
        self.agency.put("/roster-page", {"is_published": True})
        shortlist = self.agency.post(
            "/shortlists", {"brand_name": "Lumen", "talents": [talent.handle]}
        )
        oauth_client = OAuthDriver(self.harness)
        oauth_client.connect_account(talent)
        [connection] = self.harness.read(list_user_connections, talent.id, talent.user_id)
        self.ids |= {
            "connection": connection.id,
            "oauth_client": oauth_client.client_id,
            "oauth_query": oauth_client.build_authorization_path().partition("?")[2],
            "agency_handle": self.agency.handle,
            "shortlist": shortlist["id"],
            "shortlist_token": shortlist["link"].rpartition("/")[2],
            "campaign": campaign_id,
            "feed": self.callers["other_talent"].post("/calendar-feed")["url"].split("/")[-2],
            "fact": "about.plans",
            "commitment": talent.post("/commitments", BUSY_COMMITMENT | {"brand": "rivaltext"})[
                "id"
            ],
            "member": self.harness.add_member(talent, "Bo Lind", "bo@elsewhere.test").user_id,
            "token": talent.post("/tokens", {"label": "tokenlabeltext"})["id"],
            "link": self.harness.create_user("New", "brand").link.rpartition("/")[2],
        }

    def _seed_invoice(self):
        talent = self.talent
        invoice_id = talent.get(f"/offers/{self.ids['booked']}/invoices")["invoices"][0]["id"]
        talent.post(f"/invoices/{invoice_id}/send")
        credit = {"net_amount": 100, "reason": "Discount", "client_id": "seeded"}
        files = {"file": ("w9.pdf", b"%PDF-1.4")}
        talent.post(f"/invoices/{invoice_id}/payments", {"amount": 100, "client_id": "part"})
        self.ids |= {
            "invoice": invoice_id,
            "invoice_payment": talent.get(f"/invoices/{invoice_id}/payments")["payments"][0]["id"],
            "credit_note": talent.post(f"/invoices/{invoice_id}/credit-notes", credit)["id"],
            "attachment": talent.call("POST", "/invoice-settings/attachments", files=files)["id"],
        }

    def _seed_participants(self):
        """Add the members and the people in Cc. The former member was the room's contact."""
        harness, brand, room_id = self.harness, self.brand, self.ids["room"]
        cc, former_member = (
            harness.create_brand(name, f"{name.lower()}@pr.test") for name in ("Sam", "Lou")
        )
        booked_room_id = harness.read(offers.get, self.ids["booked"]).room_id
        for shared_room_id, person in (room_id, cc), (booked_room_id, cc), (room_id, former_member):
            participant = Participant(shared_room_id, person.email, person.name, token_hex())
            harness.write(participants.insert, participant)
        removed_member = harness.add_member(brand, "Lou", former_member.email)
        brand.put(f"/rooms/{room_id}/contact", {"id": removed_member.user_id})
        brand.delete(f"/members/{removed_member.user_id}")
        manager = harness.add_member(self.agency, "Max", "max@agency.test")
        self.ids["participant"] = derive_participant_id(room_id, cc.email)
        self.callers |= {
            "cc": cc,
            "former_member": former_member,
            "removed_member": removed_member,
            "talent_member": harness.add_member(self.talent, "Tam", "tam@elsewhere.test"),
            "brand_member": harness.add_member(brand, "Bea", "bea@nimbus.test"),
            "manager": create_acting_client(manager, self.talent),
            "other_manager": harness.add_member(
                self.callers["other_agency"], "Oli", "oli@agency.test"
            ),
        }

    def _seed_mail(self):
        def post_inbound_email(raw_email):
            headers = {"Content-Type": "message/rfc822"}
            response = self.operator.request("POST", "/inbound/email", headers, content=raw_email)
            assert response.json() == {"outcome": "message"}
            self.harness.drain()

        def get_private_address(person):
            html = self.harness.http.get("/account/channels", headers=person.headers).text
            return re.search(r"agent\+private\.\w+@[\w.]+", html)[0]

        post_inbound_email(
            build_email(self.talent.email, get_private_address(self.talent), "mailedtext")
        )
        self.ids["mail"] = self._find_first_value(mail.originals.c.id)
        other_agency = self.callers["other_agency"]
        post_inbound_email(
            build_forwarded_email(
                other_agency.email, get_private_address(other_agency), "", text="leadtext"
            )
        )
        post_inbound_email(
            build_email("Kit <kit@elsewhere.test>", "agent+mara-vale@deals.example.com", "Hello")
        )
        post_inbound_email(
            build_email(
                self.talent.email,
                "lee@elsewhere.test",
                "Meet my agent.",
                Cc="agent+mara-vale@deals.example.com",
            )
        )
        self.ids |= {
            "unconfirmed_email": self._find_first_value(metadata.tables["unconfirmed_emails"].c.id),
            "private_address": get_private_address(self.talent),
            "lead": self._find_first_value(mail.leads.c.id, mail.leads.c.state == "new"),
            "block": self.harness.write(
                sender_blocks.insert, SenderBlock("blk_1", other_agency.id, "spam.test", START_TIME)
            ).id,
            "door": self._find_first_value(
                mail.threads.c.cc_token, mail.threads.c.address.like("kit@%")
            ),
            "signing_link": self.harness.write(
                issue_signing_link, self.ids["offer"], 1, self.brand.email
            ).rpartition("/")[2],
            "mailbox": self.harness.write(ensure_mailbox, "kit@elsewhere.test").token,
        }

    def _seed_script(self):
        self.operator.post("/scripts", {"source": SCRIPT})
        account_handles = {"talent_account": self.talent.handle, "brand_account": self.brand.handle}
        self.ids["scripted"] = self.operator.post("/scripts/Tiny/rooms", account_handles)["id"]
        response = self.harness.http.post("/z-agent/playground/live", headers=self.operator.headers)
        self.ids["playground"] = re.search(r"rm_\w+", response.headers["location"])[0]
        self.ids["run"] = self._find_first_value(metadata.tables["runs"].c.id)

    def _find_first_value(self, column, *conditions):
        return self.harness.read(
            lambda tx: tx.execute(sa.select(column).where(*conditions)).get_scalar()
        )


class DatabaseCheckpoint:
    """A snapshot of the SQLite database that can be restored and diffed against."""

    def __init__(self, harness):
        self._live_connection = sqlite3.connect(
            harness.settings.data_dir / "zagent.db", isolation_level=None
        )
        self._live_connection.execute("PRAGMA synchronous=OFF")
        self._snapshot_connection = sqlite3.connect(":memory:")
        self._live_connection.backup(self._snapshot_connection)
        self._rows, self._version = self._read_all_rows(), self._get_data_version()

    def close(self):
        self._live_connection.close()
        self._snapshot_connection.close()

    def restore(self, compare=False):
        """Restore the snapshot and return two sets of (table, row) pairs: removed and added.

        Both sets are empty unless `compare` is true.
        """
        if self._get_data_version() == self._version:
            return set(), set()
        rows = self._read_all_rows() if compare else self._rows
        self._snapshot_connection.backup(self._live_connection)
        self._version = self._get_data_version()
        return self._rows - rows, rows - self._rows

    def _get_data_version(self):
        return self._live_connection.execute("PRAGMA data_version").fetchone()

    def _read_all_rows(self):
        with closing(self._live_connection.cursor()) as cursor:
            return {
                (table_name, row)
                for table_name in metadata.tables
                if table_name != "workers"
                for row in cursor.execute(f'SELECT * FROM "{table_name}"').fetchall()
            }
