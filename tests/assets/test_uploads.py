import json

import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st
from reportlab.lib.pdfencrypt import StandardEncryption

from tests.support.assets import (
    download_asset,
    draw_scanned_page,
    list_assets,
    list_model_calls,
    share_asset,
    upload_asset,
)
from tests.support.files import build_docx, build_image, build_pdf, build_zip
from tests.support.prerequisites import require_public_data
from zagent.actions.accounts.credentials import authenticate_actor
from zagent.actions.assets.storage import enqueue_media_cleanup
from zagent.actions.assets.uploads import ingest_upload
from zagent.actions.conversations.messages import post_message
from zagent.actions.core.rate_limits import consume_byte_quota
from zagent.domain.assets.assets import KEPT_FILE_NOTE, MAX_NAME_CHARS, sanitize_filename
from zagent.store import assets, rooms

BRIEF = b"One Reel about the Nimbus running app, live by 31 March."


@pytest.mark.parametrize(
    ("suffix", "build_file"), [("txt", str.encode), ("pdf", build_pdf), ("docx", build_docx)]
)
def test_real_contracts_reach_the_model_with_every_labelled_clause(
    stub_harness, suffix, build_file
):
    data_directory, deal, clause_count = (
        require_public_data("endorsement-contracts"),
        stub_harness.create_deal(),
        0,
    )
    for name, labels in json.loads((data_directory / "labels.json").read_text("utf-8")).items():
        contract_text = (data_directory / "contracts" / name).read_text("utf-8")
        share_asset(deal.visitor, f"contract.{suffix}", build_file(contract_text))
        [persona_file] = list_model_calls(stub_harness, "persona")[-1].parse_block("shared_files")
        [summariser_file] = list_model_calls(stub_harness, "asset_summariser")[-1].parse_block(
            "file"
        )
        assert persona_file["text"] == summariser_file["text"]
        compact_text = "".join(persona_file["text"].split())
        del labels["source_file"]
        for clause in (clause for label in labels.values() for clause in label["clauses"]):
            assert all("".join(part.split()) in compact_text for part in clause.split("<omitted>"))
            clause_count += 1
    assert clause_count == 79


@pytest.mark.parametrize(
    ("name", "build_file", "cause", "is_stored"),
    [
        ("scan.pdf", lambda: build_pdf(*[draw_scanned_page] * 101), "scan", True),
        ("a.pdf", lambda: build_pdf("Fee", encrypt=StandardEncryption("pw")), "password", True),
        ("empty.txt", bytes, "is empty", False),
        ("a.docx", lambda: build_zip({"word/document.xml": bytes(210 << 20)}), "unpacks", True),
        ("deck.key", lambda: build_zip({"Index/Slide.iwa": "x"}), "not a kind", True),
        ("cut.pdf", lambda: build_pdf("Fee")[:300], "damaged", True),
    ],
)
def test_an_unreadable_file_is_a_failed_asset_and_the_person_is_told(
    harness, name, build_file, cause, is_stored
):
    deal = harness.create_deal()

    asset = share_asset(deal.visitor, name, build_file())

    assert asset["status"] == "failed"
    assert cause in asset["error"]
    note = f" {KEPT_FILE_NOTE}" if is_stored else ""
    assert deal.visitor.list_message_texts()[1] == f"Not read: {asset['error']}{note}"
    assert download_asset(deal.host, asset).status_code == (200 if is_stored else 404)


def test_an_oversized_file_is_refused_by_name(harness):
    deal = harness.create_deal()
    error = upload_asset(deal.visitor, "deck.pdf", bytes((25 << 20) + 1), status=413)
    assert error["detail"] == "“deck.pdf” is over the limit of 25 MB."
    assert list_assets(deal.visitor) == []


def test_the_persona_learns_that_a_file_was_not_read(stub_harness):
    share_asset(stub_harness.create_deal().visitor, "brief.txt", b" ")

    [turn] = list_model_calls(stub_harness, "persona")
    assert "is empty" in turn.parse_block("assets")[0]["not_read"]
    assert turn.parse_block("shared_files") == []


def test_with_no_model_a_brands_file_reaches_the_talent(create_harness, database_url):
    deal = create_harness(database_url=database_url).create_deal()

    asset = share_asset(deal.visitor, "brief.txt", BRIEF, text="")

    attachments = [{"id": asset["id"], "name": "brief.txt"}]
    sent_message, delivered_message = deal.visitor.list_messages()[0], deal.host.list_messages()[-1]
    assert (sent_message["text"], sent_message["data"]["assets"]) == ("Shared a file.", attachments)
    assert delivered_message["data"]["assets"] == attachments
    assert [host_asset["id"] for host_asset in list_assets(deal.host)] == [asset["id"]]
    assert download_asset(deal.host, asset).content == BRIEF


def test_a_message_needs_text_or_a_file(harness):
    assert "attach a file" in harness.create_deal().visitor.send_message(" ", status=422)["detail"]


def test_a_repeated_message_shares_its_file_once(harness):
    deal = harness.create_deal()
    ids = [upload_asset(deal.visitor, "brief.txt", BRIEF)["id"]]

    first = deal.visitor.send_message("Here.", client_id="same", asset_ids=ids)

    assert deal.visitor.send_message("Here.", client_id="same", asset_ids=ids) == first
    deal.visitor.send_message("Here.", client_id="same", status=409)
    assert len(deal.host.list_messages()) == 1


@pytest.mark.parametrize(
    ("name", "data", "saved_as", "media_type"),
    [
        ("../Café.html", b"<html><script>1</script>Hi", "Caf%C3%A9.html", "application/octet"),
        ("run.bat", b"echo hello", "run.bat.txt", "text/plain"),
        ("run.exe", b"MZ\0\0\1", "run.exe.bin", "application/octet"),
        ("clip.MOV", b"\0\0\0\x14ftypqt  ", "clip.MOV", "application/octet"),
        ("logo.svg", build_image(), "logo.svg.png", "image/png"),
        ("ME.JPEG", build_image("JPEG"), "ME.JPEG", "image/jpeg"),
    ],
)
def test_a_download_is_saved_as_what_it_is_and_never_shown(
    harness, name, data, saved_as, media_type
):
    pane = harness.create_talent().home

    response = download_asset(pane, upload_asset(pane, name, data))

    assert response.content == data
    assert response.headers["content-disposition"] == f"attachment; filename*=UTF-8''{saved_as}"
    assert response.headers["content-type"].startswith(media_type)
    assert response.headers["x-content-type-options"] == "nosniff"


@given(st.text() | st.text("a/\\.\u202e\n ", max_size=200))
def test_any_name_becomes_one_short_printable_line(name):
    sanitized_name = sanitize_filename(name)
    assert 0 < len(sanitized_name) <= MAX_NAME_CHARS
    assert sanitized_name.isprintable()
    assert not set(sanitized_name) & set("/\\")


def test_uploads_are_limited_per_account_and_more_tightly_for_guests(create_harness):
    harness = create_harness(uploads_per_day=2)
    deal = harness.create_deal()
    guest = harness.create_guest_deal(deal.talent).visitor
    for pane in (deal.visitor, deal.visitor, guest):
        upload_asset(pane, "a.txt", BRIEF)

    assert "2 files per day" in upload_asset(deal.visitor, "a.txt", BRIEF, 429)["detail"]
    upload_asset(guest, "a.txt", BRIEF, 429)
    upload_asset(deal.host, "a.txt", BRIEF)
    harness.advance_time(days=1)
    upload_asset(deal.visitor, "a.txt", BRIEF)


def test_an_upload_over_the_daily_megabytes_is_refused_and_consumes_no_quota(create_harness):
    harness = create_harness(uploads_per_day=6)
    deal, limit_mb = harness.create_deal(), 30
    # Consume all but 8 bytes through the counter, to avoid uploading 30 MB.
    counter_name, used_bytes = f"upload-bytes:{deal.brand.id}", (limit_mb << 20) - 8
    harness.write(consume_byte_quota, counter_name, used_bytes, limit_mb, "files")

    upload_asset(deal.visitor, "too-large.txt", b"Two Reels", 429)
    asset = upload_asset(deal.visitor, "last.txt", b"One Reel")
    error = upload_asset(deal.visitor, "excess.txt", b"A", 429)

    assert "30 MB of files per day" in error["detail"]
    assert [item["name"] for item in list_assets(deal.visitor)] == ["last.txt"]
    assert download_asset(deal.visitor, asset).content == b"One Reel"
    harness.advance_time(days=1)
    upload_asset(deal.visitor, "excess.txt", b"A")


def test_a_mails_files_past_the_limit_do_not_lose_the_mail(create_harness):
    harness = create_harness(uploads_per_day=1)
    deal = harness.create_deal()
    files = [
        harness.run(ingest_upload(harness.services, f"{n}.txt", b"Page %d" % n)) for n in (1, 2)
    ]

    harness.write(
        lambda tx: post_message(
            tx,
            authenticate_actor(tx, deal.brand.token),
            deal.id,
            "Both",
            "m",
            "email",
            uploads=files,
        )
    )
    harness.drain()

    assert [asset["status"] for asset in list_assets(deal.visitor)] == ["failed", "ready"]
    assert "“2.txt” was not kept" in deal.visitor.list_message_texts()[1]
    assert harness.services.gateways.media.list_keys() == [files[0].media_key]


def test_deleting_a_room_frees_only_the_bytes_that_no_other_room_uses(harness):
    deleted_deal, remaining_deal = (
        harness.create_deal(),
        harness.create_deal(harness.create_talent("Ivo")),
    )
    share_asset(deleted_deal.visitor, "own.txt", b"Only here.")
    share_asset(deleted_deal.visitor, "brief.txt", BRIEF)
    shared_asset = share_asset(remaining_deal.visitor, "brief.txt", BRIEF)

    def delete_room(tx):
        enqueue_media_cleanup(tx, assets.list_media_keys(tx, [deleted_deal.id]))
        rooms.rooms.delete(tx, rooms.lock_room(tx, deleted_deal.id))

    harness.write(delete_room)
    harness.drain()

    assert len(harness.services.gateways.media.list_keys()) == 1
    assert download_asset(remaining_deal.visitor, shared_asset).content == BRIEF


def test_a_turn_with_no_assets_does_not_query_the_asset_tables(stub_harness):
    deal, statements = stub_harness.create_deal(), []
    engine = stub_harness.services.db.engine
    sa.event.listen(engine, "before_cursor_execute", lambda *call: statements.append(call[2]))

    deal.visitor.send_message("Hello")
    deal.host.send_message("Hello")
    assert not [statement for statement in statements if "FROM asset" in statement]

    share_asset(deal.visitor, "brief.txt", BRIEF)
    assert [statement for statement in statements if "FROM asset" in statement]
