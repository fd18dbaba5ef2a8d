"""A real server on loopback with a fake clock, and API clients that act as its users."""

import asyncio
import itertools
import json
import socket
import tempfile
import threading
import time
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import httpx
import uvicorn

from tests.support.dkim_signing import StubResolver
from tests.support.statement_cache import share_statement_cache
from tests.support.stub_models import StubModels
from zagent.actions.accounts.accounts import NewAccount, register_account
from zagent.actions.accounts.members import NewMember, register_member
from zagent.app import build_services
from zagent.clock import FakeClock
from zagent.settings import Settings
from zagent.store.core import jobs
from zagent.store.users import find_owner
from zagent.web.server import create_app

START_TIME = datetime(2027, 1, 4, 12, tzinfo=UTC)
MANDATE = {
    "currency": "USD",
    "rates": [{"format": "instagram_reel", "ask": 280000, "floor": 200000}],
    "paid_usage_percent_per_30_days": 25,
    "exclusivity_percent_per_30_days": 20,
    "banned_categories": ["gambling"],
    "max_payment_days": 30,
    "ask_me_above": 5000000,
}
_client_ids = itertools.count()


def build_terms(fee=280000, reel_count=1, **overrides):
    """Return complete terms as JSON. `MANDATE` accepts the defaults."""
    return {
        "currency": "USD",
        "fee": fee,
        "category": "fitness",
        "deliverables": [{"format": "instagram_reel", "quantity": reel_count}],
        "paid_usage_days": 0,
        "exclusivity_days": 0,
        "due_on": "2027-03-31",
        **overrides,
    }


def parse_sse_events(lines):
    """Yield (event name, JSON data) for each server-sent event in `lines`."""
    event_name = None
    for line in lines:
        if line.startswith("event: "):
            event_name = line[7:]
        elif line.startswith("data: "):
            yield event_name, json.loads(line[6:])


def list_failed_jobs(tx):
    """Return the jobs that are dead-lettered or waiting for a retry."""
    job_table = jobs.jobs
    return job_table.fetch_all(
        tx, job_table.select.where(job_table.c.error.is_not(None)).order_by("id")
    )


@cache
def _build_empty_database():
    """Return the bytes of an empty SQLite database. Copying is far faster than creating tables."""
    with tempfile.TemporaryDirectory() as directory:
        build_services(Settings(data_dir=directory)).db.close()
        return Path(directory, "zagent.db").read_bytes()


def copy_empty_database(settings):
    """Write an empty SQLite database to an existing `settings.data_dir` that needs one."""
    database_path = settings.data_dir / "zagent.db"
    if not settings.database_url and settings.data_dir.exists() and not database_path.exists():
        database_path.write_bytes(_build_empty_database())


_first_app_routes = []


def _share_included_routers(app):
    """Give `app` the included routers of this process's first app.

    FastAPI builds a route's validators on its first request, which costs more than a typical test.
    The routers are stateless, unlike the routes that have a path of their own, such as `/healthz`.
    """
    if not _first_app_routes:
        _first_app_routes.extend(app.routes)
    app.router.routes[:] = [
        own_route if hasattr(own_route, "path") else shared_route
        for own_route, shared_route in zip(app.routes, _first_app_routes, strict=True)
    ]


class AppHarness:
    """Runs the app in a background thread and creates test accounts and deals.

    With `stub_models=True`, `harness.models` serves every model role. Extra keyword arguments are
    `Settings` fields.
    """

    def __init__(self, data_directory, *, stub_models=False, clock=None, polling=False, **settings):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.models = StubModels() if stub_models else None
        self.clock = clock or FakeClock(START_TIME)
        defaults = {"data_dir": data_directory, "public_url": self.url, "turns_per_minute": 100_000}
        self.settings = Settings(
            **{**defaults, "model": "puppet" if stub_models else None, **settings}
        )
        copy_empty_database(self.settings)
        self.services = build_services(self.settings, self.clock, self.models)
        share_statement_cache(self.services.db)
        self.dns = self.services.gateways.dns = StubResolver()
        self.app = create_app(self.services, polling=polling)
        _share_included_routers(self.app)
        self.http = httpx.Client(base_url=self.url, timeout=60, verify=False, trust_env=False)

    def __enter__(self):
        config = uvicorn.Config(self.app, log_config=None, timeout_graceful_shutdown=1)
        self._server, self._loop = uvicorn.Server(config), asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self._server.main_loop = self._stop.wait  # Uvicorn's loop polls only every 100 ms.
        serve_coroutine = self._server.serve([self._listener])
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=(serve_coroutine,)
        )
        self._thread.daemon = True
        self._thread.start()
        while not self._server.started:
            assert self._thread.is_alive(), "The server did not start."
            time.sleep(0.002)
        return self

    def __exit__(self, *_):
        self.http.close()
        self._loop.call_soon_threadsafe(self.services.db.signals.close)
        self.run(self.services.worker.abort())
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        self._loop.close()

    def run(self, coroutine):
        """Run `coroutine` on the server's event loop and return its result."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def read(self, function, *args, **kwargs):
        """Call `function(tx, *args, **kwargs)` in a read transaction."""
        return self.run(self.services.db.read(function, *args, **kwargs))

    def write(self, function, *args, **kwargs):
        """Call `function(tx, *args, **kwargs)` in a write transaction."""
        return self.run(self.services.db.write(function, *args, **kwargs))

    def drain(self, allow_failures=False):
        """Run every due job. A failed job fails the test unless `allow_failures` is true."""
        self.run(self.services.worker.drain())
        failures = [(job.kind, job.error) for job in self.read(list_failed_jobs) if job.failures]
        assert allow_failures or not failures, f"Jobs failed: {failures}"

    def advance_time(self, **duration):
        """Advance the clock by `timedelta(**duration)`, running each job at its due time."""
        end_time = self.clock.now() + timedelta(**duration)
        self.drain()
        while (
            due_at := self.read(jobs.find_next_due_time)
        ) and self.clock.now() < due_at <= end_time:
            self.clock.set(due_at)
            self.drain()
        self.clock.set(end_time)
        self.drain()

    def create_user(self, name, role, email=None):
        account_fields = self.write(register_account, NewAccount(name=name, role=role, email=email))
        client = ApiClient(self, name=name, email=email, **account_fields)
        client.user_id = self.read(find_owner, client.id).id
        return client

    def add_member(self, owner, name, email, role="member"):
        """Add a user to the account of the client `owner`, and return that user's client."""
        member = NewMember(name=name, email=email, role=role)
        fields = self.write(register_member, owner.handle, member)
        client = ApiClient(
            self, fields["token"], owner.id, owner.handle, fields["link"], name, email
        )
        client.user_id = fields["id"]
        return client

    def create_talent(self, name="Mara Vale", mandate=MANDATE, email=None):
        talent = self.create_user(name, "talent", email)
        if mandate:
            talent.put("/mandate", mandate)
        return talent

    def create_brand(self, name="Nimbus", email=None):
        return self.create_user(name, "brand", email)

    def create_deal(self, talent=None, brand=None):
        talent, brand = talent or self.create_talent(), brand or self.create_brand()
        return DealDriver(brand.post("/rooms", {"host": talent.handle})["id"], talent, brand)

    def create_guest_deal(self, talent=None):
        talent = talent or self.create_talent()
        room = ApiClient(self, token=None).post("/rooms", {"host": talent.handle})
        return DealDriver(room["id"], talent, ApiClient(self, token=room["guest_token"]))


class ApiClient:
    """Calls the API as one user.

    Calls return the JSON body, after running the jobs that they enqueue. Pass `status` to expect an
    error response.
    """

    user_id = None

    def __init__(self, harness, token, id=None, handle=None, link=None, name=None, email=None):
        self.harness, self.token, self.id, self.handle = harness, token, id, handle
        self.link, self.name, self.email = link, name, email
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def request(self, method, path, headers=None, **options):
        """Return the raw response, without checking its status or running jobs."""
        headers = {**self.headers, **(headers or {})}
        return self.harness.http.request(method, f"/api/z-agent{path}", headers=headers, **options)

    def call(self, method, path, body=None, status=None, **options):
        response = self.request(method, path, json=body, **options)
        has_expected_status = response.status_code == status if status else response.is_success
        assert has_expected_status, f"{method} {path}: {response.status_code} {response.text}"
        if method != "GET":
            self.harness.drain()
        return response.json() if response.content else None

    def get(self, path, status=None, **params):
        return self.call("GET", path, None, status, params=params or None)

    def post(self, path, body=None, status=None):
        return self.call("POST", path, body, status)

    def put(self, path, body, status=None):
        return self.call("PUT", path, body, status)

    def delete(self, path, status=None):
        return self.call("DELETE", path, None, status)

    def list_decisions(self):
        return self.get("/decisions")["decisions"]

    def answer_decision(self, decision, answer, terms=None, status=None):
        body = {"answer": answer, "terms": terms}
        return self.post(f"/decisions/{decision['id']}/answer", body, status)

    @property
    def home(self):
        """The driver for this user's home pane."""
        rooms = self.get("/rooms")["rooms"]
        return PaneDriver(
            self, next(room["id"] for room in rooms if room["kind"] == "home"), "host"
        )


class PaneDriver:
    """Calls the API as the user on one side of a room."""

    def __init__(self, person, room_id, side):
        self.person, self.room_id, self.side = person, room_id, side
        self.path = f"/rooms/{room_id}"

    def queue_reply(self, text="", *calls, **reply_fields):
        """Queue the next reply of this pane's stub persona."""
        self.person.harness.models.queue_reply("persona", self.side, text, *calls, **reply_fields)

    def send_message(self, text, status=None, **extra_fields):
        body = {"text": text, "client_id": f"c{next(_client_ids)}", **extra_fields}
        return self.person.post(f"{self.path}/messages", body, status)

    def stream_reply(self, text, **extra_fields):
        """Send a message and return the reply's server-sent events, without awaiting later jobs."""
        body = {"text": text, "client_id": f"c{next(_client_ids)}", **extra_fields}
        headers = {"Accept": "text/event-stream"}
        response = self.person.request("POST", f"{self.path}/messages", headers, json=body)
        return list(parse_sse_events(response.raise_for_status().text.split("\n")))

    def list_messages(self):
        return self.person.get(f"{self.path}/messages", limit=1000)["messages"]

    def list_message_texts(self):
        return [message["text"] for message in self.list_messages()]

    def propose(self, terms, status=None):
        body = {"terms": terms, "client_id": f"c{next(_client_ids)}"}
        return self.person.post(f"{self.path}/proposals", body, status)

    def find_offer(self):
        response = self.person.request("GET", f"{self.path}/offer")
        return None if response.status_code == 404 else response.raise_for_status().json()

    def post_offer_action(self, action, status=None, **body):
        """POST `action` for the current version of the room's offer."""
        offer = self.find_offer()
        body = {"version": offer["version"], **body}
        return self.person.post(f"/offers/{offer['id']}/{action}", body, status)

    def approve(self, status=None, **body):
        return self.post_offer_action("approve", status, **body)

    def counter(self, terms, status=None):
        return self.post_offer_action(
            "counter", status, terms=terms, client_id=f"c{next(_client_ids)}"
        )

    def list_drafts(self):
        return self.person.get(f"{self.path}/drafts")["drafts"]

    def send_draft(self, draft, status=None, **body):
        return self.person.post(f"/drafts/{draft['id']}/send", body, status)


class DealDriver:
    """A deal room, with a `PaneDriver` for each side."""

    def __init__(self, room_id, talent, brand):
        self.id, self.talent, self.brand = room_id, talent, brand
        self.host, self.visitor = (
            PaneDriver(talent, room_id, "host"),
            PaneDriver(brand, room_id, "visitor"),
        )

    def book(self, agreed_terms=None):
        """Propose acceptable terms, approve them on both sides and return the offer."""
        assert self.visitor.propose(agreed_terms or build_terms())["verdict"] == "accept"
        self.visitor.approve()
        return self.host.approve()

    def claim(self, brand):
        """Transfer the guest's side of the room to the account of `brand`."""
        brand.post(f"/rooms/{self.id}/claim", {"guest_token": self.brand.token})
        self.brand = self.visitor.person = brand
