"""Runs deals under load while killing servers, then checks the database for lost or duplicate
rows.
"""

import itertools
import random
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress

import httpx
import sqlalchemy as sa

from tests.support.fake_models import FakeOpenAI, ModelReply
from tests.support.harness import MANDATE, AppHarness, build_terms
from tests.support.invoice_checks import BILLING_TABLES, list_invoice_faults
from tests.support.mail_servers import SmtpServer
from tests.support.processes import ForkedServer, wait_until
from zagent.clock import Clock
from zagent.store.core.database import create_database_engine
from zagent.store.core.schema import load_metadata

CLIENT_COUNT, MESSAGES_PER_DEAL, DEALS_PER_TALENT = 4, 3, 8
BILLING_EMAIL = "accounts@brand.example"
_DEPOSIT = 100_000
# Against the booked 280,000, the first needs a second invoice and the other a credit note.
_AMENDED_FEES = (320_000, 250_000)
_TABLE_NAMES = (
    *("messages", "dispatches", "offers", "offer_versions", "approvals", "ledger"),
    *BILLING_TABLES,
)


def _respond_to_model_request(request):
    if request.forced_tool:
        return ModelReply(calls=[("answer", {})])
    relay_calls = [("relay", {"text": "Passing this on."})] if "relay" in request.tools else []
    return ModelReply("Thank you, I have noted that.", relay_calls, pause=0.01)


class LoadGenerator:
    """Runs complete deals. Like a real client, it retries each request until a server responds."""

    def __init__(self, servers, operator_token):
        self._servers, self._operator_token = servers, operator_token
        self._http = httpx.Client(timeout=30, verify=False, trust_env=False)
        self._account_numbers, self._deal_numbers = itertools.count(), itertools.count()
        self._talents, self._talent_lock = {}, threading.Lock()
        self.stop_event = threading.Event()
        self.message_ids, self.sent_invoice_ids, self.receipts, self.errors = [], [], [], []
        self.fees = {}
        """The amended fee of each paid deal, by offer id."""
        self.released_draft_ids = {}
        """The drafts that the talent released, by the id of each room in review mode."""

    def call(self, token, method, path, body=None):
        for server in itertools.cycle(random.sample(self._servers, len(self._servers))):
            try:
                url, headers = (
                    f"{server.url}/api/z-agent{path}",
                    {"Authorization": f"Bearer {token}"},
                )
                response = self._http.request(method, url, json=body, headers=headers)
            except httpx.TransportError:
                time.sleep(0.05)
                continue
            if response.status_code != 503:
                assert response.is_success, f"{path}: {response.text}"
                return response.json()
            time.sleep(0.05)
        raise AssertionError

    def _post_twice(self, token, path, body=None):
        """Repeat a request, as a client does that lost the response. Few kills cause that."""
        self.call(token, "POST", path, body)
        return self.call(token, "POST", path, body)

    def run(self):
        try:
            while not self.stop_event.is_set():
                self._run_deal()
        except Exception as error:
            self.errors.append(error)

    def _create_account(self, role):
        account_fields = {"name": f"{role} {next(self._account_numbers)}", "role": role}
        return self.call(self._operator_token, "POST", "/accounts", account_fields)

    def _get_talent(self, index):
        """Concurrent deals share a talent, so that they compete for invoice numbers."""
        with self._talent_lock:
            if index not in self._talents:
                self._talents[index] = self._create_account("talent")
                self.call(self._talents[index]["token"], "PUT", "/mandate", MANDATE)
            return self._talents[index]

    def _run_deal(self):
        deal_number = next(self._deal_numbers)
        host = self._get_talent(deal_number // DEALS_PER_TALENT)
        talent_token, brand_token = host["token"], self._create_account("brand")["token"]
        room_id = self.call(brand_token, "POST", "/rooms", {"host": host["handle"]})["id"]
        if deal_number % 3 == 0:
            self.call(talent_token, "PUT", f"/rooms/{room_id}/mode", {"mode": "review"})
            self.released_draft_ids[room_id] = []
        for number in range(MESSAGES_PER_DEAL):
            body = {"text": f"Message {number}", "client_id": str(number)}
            self.message_ids.append(
                self.call(brand_token, "POST", f"/rooms/{room_id}/messages", body)["id"]
            )
            time.sleep(random.uniform(0, 0.2))
            self._release_draft(talent_token, brand_token, room_id)
        proposal = {"terms": build_terms(billing_email=BILLING_EMAIL), "client_id": "p"}
        self.call(brand_token, "POST", f"/rooms/{room_id}/proposals", proposal)
        self._release_draft(talent_token, brand_token, room_id)
        offer_id = self.call(brand_token, "GET", f"/rooms/{room_id}/offer")["id"]
        self._bill_deal(talent_token, brand_token, offer_id, _AMENDED_FEES[deal_number % 2])

    def _release_draft(self, talent_token, brand_token, room_id):
        """If the room is in review mode, wait for the agent's draft and send it."""
        if room_id not in self.released_draft_ids:
            return
        path, released_ids = f"/rooms/{room_id}", self.released_draft_ids[room_id]
        deadline = time.monotonic() + 90
        while not (drafts := self.call(talent_token, "GET", f"{path}/drafts")["drafts"]):
            assert time.monotonic() < deadline, f"No draft appeared in {room_id} within 90 s."
            time.sleep(0.1)
        (draft,) = drafts
        messages = self.call(brand_token, "GET", f"{path}/messages")["messages"]
        output_count = sum(_is_agent_output(row["author"], row["kind"]) for row in messages)
        assert output_count == len(released_ids), "A draft reached the brand before its release."
        self._post_twice(talent_token, f"/drafts/{draft['id']}/send")
        released_ids.append(draft["id"])

    def _bill_deal(self, talent_token, brand_token, offer_id, amended_fee):
        """Book the deal, collect a deposit, amend the fee, and collect the balance."""
        path = f"/offers/{offer_id}"

        def approve_and_send_invoices(version):
            for token in (brand_token, talent_token):
                self._post_twice(token, f"{path}/approve", {"version": version})
            invoices = self.call(talent_token, "GET", f"{path}/invoices")["invoices"]
            for invoice in invoices:
                self._post_twice(talent_token, f"/invoices/{invoice['id']}/send")
                self.sent_invoice_ids.append(invoice["id"])
            return invoices

        def record_receipt(invoice, amount, client_id):
            body = {"amount": amount, "client_id": client_id}
            self._post_twice(talent_token, f"/invoices/{invoice['id']}/payments", body)
            self.receipts.append((invoice["id"], amount))

        record_receipt(approve_and_send_invoices(1)[0], _DEPOSIT, "deposit")
        amendment = {"version": 1, "terms": {"fee": amended_fee}, "client_id": "amendment"}
        self._post_twice(talent_token, f"{path}/amend", amendment)
        *earlier_invoices, last_invoice = approve_and_send_invoices(2)
        for invoice in earlier_invoices:
            record_receipt(invoice, invoice["balance"], invoice["id"])
        for token, step in ((brand_token, "mark-paid"), (talent_token, "confirm-paid")):
            self._post_twice(token, f"{path}/steps/{step}")
        self.receipts.append((last_invoice["id"], last_invoice["balance"]))
        self.fees[offer_id] = amended_fee


def _is_agent_output(author, kind):
    return author == "agent" or kind == "verdict"


def _select_rows(connection, table_name, *conditions):
    return connection.execute(load_metadata().tables[table_name].select().where(*conditions)).all()


def assert_exactly_once(rows, load):
    """Assert that `rows`, by table name, have each effect of `load` exactly once."""
    _assert_messages_exactly_once(rows["messages"], rows["dispatches"], load)
    _assert_deals_exactly_once(rows, load)
    faults = list_invoice_faults(rows, load.fees, load.sent_invoice_ids, load.receipts)
    assert not faults, faults
    # A kill between the SMTP reply and the commit repeats an email, with the same Message-ID.
    subjects = [subject for _, subject in set(rows["emails"])]
    expected_count = len(rows["invoices"]) + len(rows["credit_notes"])
    assert len(subjects) == len(set(subjects)) == expected_count, (
        "A billing email was lost or doubled."
    )


def _assert_messages_exactly_once(messages, dispatches, load):
    visitor_messages = sorted(
        (row for row in messages if row.side == "visitor" and row.kind == "chat"),
        key=lambda row: (row.room_id, row.seq),
    )
    stored_message_ids = [
        f"{message.room_id}-v{message.seq}"
        for message in visitor_messages
        if message.author == "person"
    ]
    assert sorted(stored_message_ids) == sorted(load.message_ids), "A message was lost or doubled."

    reply_counts = Counter()
    for room_id, pane_messages in itertools.groupby(visitor_messages, lambda row: row.room_id):
        pane_messages = list(pane_messages)
        answered_seqs = [row.data["answers"] for row in pane_messages if row.author == "agent"]
        user_seqs = [row.seq for row in pane_messages if row.author == "person"]
        assert answered_seqs == sorted(set(answered_seqs)), "A message was answered twice."
        assert answered_seqs[-1:] == user_seqs[-1:], (
            f"A message was never answered: {[row for row in messages if row.room_id == room_id]}"
        )
        reply_counts[room_id] = len(answered_seqs)
    relays = [row for row in dispatches if row.kind == "relay"]
    assert Counter(row.room_id for row in relays) == reply_counts, "A relay was lost or doubled."
    delivery_counts = Counter()
    for row in messages:
        delivery_counts[row.room_id] += len(row.data.get("carries", ())) + row.data.get("quoted", 0)
    assert +delivery_counts == reply_counts, "A relay was not delivered exactly once."
    output_counts = Counter(
        row.room_id
        for row in messages
        if row.side == "visitor" and _is_agent_output(row.author, row.kind)
    )
    assert all(
        output_counts[room_id] == len(draft_ids)
        for room_id, draft_ids in load.released_draft_ids.items()
    ), "A released draft was lost or doubled."


def _assert_deals_exactly_once(rows, load):
    assert {row.id: (row.status, row.version, row.terms.fee) for row in rows["offers"]} == {
        offer_id: ("PAID", 2, fee) for offer_id, fee in load.fees.items()
    }, "An offer was doubled, or is not paid at its amended fee."
    version_keys = Counter(itertools.product(load.fees, (1, 2)))
    assert Counter((row.offer_id, row.version) for row in rows["offer_versions"]) == version_keys, (
        "A version or an amendment was lost or doubled."
    )
    approval_keys = Counter((row.offer_id, row.version) for row in rows["approvals"])
    assert approval_keys == version_keys + version_keys, "An approval was lost or doubled."
    assert Counter((row.offer_id, row.amount) for row in rows["ledger"]) == Counter(
        (row.offer_id, row.amount) for row in rows["invoice_payments"]
    ), "A ledger entry was lost or doubled."


def _kill_and_restart(server):
    server.kill()
    server.start()


def kill_servers_under_load(
    data_directory, database_url, kill_count, simulate_remote_host=False, inject_fault=None
):
    """Kill a server `kill_count` times under load, then check the database.

    On SQLite the only server is restarted. On PostgreSQL a second server survives each kill. Return
    the load generator, the checked rows, and the longest time in seconds that one worker, dead or
    alive, held a job claim.
    """
    with AppHarness(data_directory, database_url=database_url, clock=Clock()) as harness:
        operator_token, engine = (
            harness.create_user("Op", "operator").token,
            create_database_engine(harness.settings),
        )
    jobs = load_metadata().tables["jobs"]

    first_seen_at, claim_durations, stop_event = {}, {None: 0}, threading.Event()

    def track_claim_durations():
        while not stop_event.wait(0.1):
            with suppress(sa.exc.OperationalError), engine.connect() as connection:
                for job in _select_rows(connection, "jobs", jobs.c.claim.is_not(None)):
                    now = time.monotonic()
                    claim_durations[job.claim] = now - first_seen_at.setdefault(job.claim, now)

    def list_outstanding_jobs():
        with engine.connect() as connection:
            is_outstanding = (
                jobs.c.claim.is_not(None)
                | jobs.c.error.is_not(None)
                | (jobs.c.due_at <= Clock().now())
                # A turn that is requeued after the clock is read would not appear to be due.
                | jobs.c.kind.in_(("reply", "wake"))
            )
            return _select_rows(connection, "jobs", is_outstanding)

    with ExitStack() as stack:
        stack.callback(engine.dispose)
        fake = stack.enter_context(FakeOpenAI(_respond_to_model_request))
        smtp_server = stack.enter_context(SmtpServer())
        env = {
            **fake.env,
            "Z_AGENT_MODEL": fake.model,
            "Z_AGENT_DATA_DIR": str(data_directory),
            "Z_AGENT_DATABASE_URL": database_url or "",
            "Z_AGENT_SMTP_URL": smtp_server.url,
            "Z_AGENT_MAIL_FROM": "agent@zagent.example",
            "Z_AGENT_TURNS_PER_MINUTE": "1000000",
            "Z_AGENT_TOTAL_USD_PER_DAY": "1000000",
            "Z_AGENT_GUARD_DEBOUNCE_MS": "86400000",
        }
        servers = [
            stack.enter_context(ForkedServer(env, data_directory / "log", simulate_remote_host))
            for _ in range(2 if database_url else 1)
        ]
        monitor_thread = threading.Thread(target=track_claim_durations, daemon=True)
        stack.callback(stop_event.set)
        load = LoadGenerator(servers, operator_token)
        threads = [threading.Thread(target=load.run, daemon=True) for _ in range(CLIENT_COUNT)]
        for thread in (*threads, monitor_thread):
            thread.start()
        for kill_index in range(kill_count):
            time.sleep(random.uniform(0.2, 1.2))
            fake.requests.clear()
            (inject_fault or _kill_and_restart)(servers[kill_index % len(servers)])
        load.stop_event.set()
        for thread in threads:
            thread.join()
        fake.errors.clear()  # A killed server leaves a truncated request.
        assert not load.errors, load.errors
        try:
            wait_until(lambda: not list_outstanding_jobs(), 90)
        except AssertionError as error:
            error.add_note(str([(j.kind, j.failures, j.error) for j in list_outstanding_jobs()]))
            raise
        with engine.connect() as connection:
            rows = {name: _select_rows(connection, name) for name in _TABLE_NAMES}
    rows["emails"] = [
        (mail.message_id, mail.subject) for mail in smtp_server.list_emails_to(BILLING_EMAIL)
    ]
    assert_exactly_once(rows, load)
    return load, rows, max(claim_durations.values())
