from tests.support.assets import (
    draw_scanned_page,
    list_assets,
    list_model_calls,
    share_asset,
    upload_asset,
)
from tests.support.files import build_image, build_pdf
from tests.support.stub_models import StubReply
from zagent.actions.assets.reading import MAX_QUESTIONS_PER_TURN, MAX_TURN_ATTACHMENT_CHARS
from zagent.agents.calls import ModelError
from zagent.store.core import runs

FEE = "The fee for one Reel is $2,800, paid on delivery."
BRIEF = f"Spring brief\n{FEE}\nPosts go live on 31 March.".encode()


def test_a_summary_keeps_only_details_that_the_file_supports(stub_harness):
    deal = stub_harness.create_deal()
    details = [
        {"fact": "Fee: $2800", "passage": FEE.upper()},
        {"fact": "Fee: $9,000", "passage": FEE},
        {"fact": "Exclusive", "passage": "The talent will work with no rival."},
        {"fact": "They like yoga"},
    ]
    notes = {"what": "A brief", "purpose": "To spend $9,000", "details": details}
    stub_harness.models.queue_reply(
        "asset_summariser", "visitor", output=notes | {"gaps": ["No usage terms"]}
    )

    share_asset(deal.visitor, "brief.txt", BRIEF, "We have $9,000 and like yoga.")
    deal.visitor.send_message("So?")

    assert list_assets(deal.host)[0]["summary"]["details"] == [
        {"fact": "Fee: $2800", "passage": FEE}
    ]
    persona_call = list_model_calls(stub_harness, "persona")[-1]
    assert persona_call.parse_block("shared_files") == []
    assert persona_call.parse_block("assets")[0]["summary"] == {
        "what": "A brief",
        "details": ["Fee: $2800"],
        "unclear_or_missing": ["No usage terms"],
    }
    assert len(list_model_calls(stub_harness, "asset_summariser")) == 1


def test_the_reader_gets_the_file_and_the_question_and_nothing_of_the_room(stub_harness):
    deal = stub_harness.create_deal()
    share_asset(deal.visitor, "brief.txt", BRIEF, "Our mascot is a zebra.")
    answer = {"answer": "$2,800.", "passages": [FEE, "The fee is doubled on Sundays."]}
    stub_harness.models.queue_reply("asset_reader", "host", output=answer)
    deal.host.queue_reply("", ("read_asset", {"asset": "v1", "question": "What is the fee?"}))

    deal.host.send_message("What does the okapi brief pay?")

    [reader] = list_model_calls(stub_harness, "asset_reader")
    assert reader.parse_block("file")[0]["text"] == BRIEF.decode()
    assert not [word for word in ("zebra", "okapi", "Mara", "200000") if word in reader.prompt]
    [result] = list_model_calls(stub_harness, "persona", "host")[-1].request.steps[0].results
    assert FEE in result
    assert "Sundays" not in result
    assert ("asset_reader", "host") in [
        (r.role, r.side) for r in stub_harness.read(runs.list_room_runs, deal.id)
    ]


def test_questions_are_bounded_and_a_failed_read_is_reported_as_one(stub_harness):
    deal = stub_harness.create_deal()
    stub_harness.models.set_default_responder(
        "asset_reader", lambda _: StubReply(error=ModelError("down"))
    )
    deal.visitor.queue_reply("", *[("read_asset", {"asset": "v1", "question": "Fee?"})] * 9)

    share_asset(deal.visitor, "brief.txt", BRIEF)

    assert len(list_model_calls(stub_harness, "asset_reader")) == MAX_QUESTIONS_PER_TURN
    assert (
        "could not be read"
        in list_model_calls(stub_harness, "persona")[-1].request.steps[0].results[0]
    )


def test_a_picture_arrives_as_itself_and_its_summariser_sees_no_conversation(stub_harness):
    picture = build_image()

    share_asset(stub_harness.create_deal().visitor, "mood.png", picture, "Our mascot is a zebra.")

    [persona], [summariser] = (
        list_model_calls(stub_harness, "persona"),
        list_model_calls(stub_harness, "asset_summariser"),
    )
    assert [file.data for file in persona.request.files] == [picture]
    assert summariser.request.files == persona.request.files
    assert "zebra" not in summariser.prompt


def test_a_model_that_takes_no_files_still_answers_from_their_text(stub_harness):
    deal = stub_harness.create_deal()
    stub_harness.models.set_default_responder(
        "*",
        lambda call: (
            StubReply(error=ModelError("no files"))
            if call.request.files
            else StubReply("Read.", output={"what": "A deck"} if call.parse_block("file") else None)
        ),
    )

    share_asset(deal.visitor, "deck.pdf", build_pdf(FEE, FEE, draw_scanned_page))
    stub_harness.advance_time(seconds=2)

    assert deal.visitor.list_message_texts()[-1] == "Read."
    first, second = list_model_calls(stub_harness, "persona")
    assert first.request.files[0].media_type == "application/pdf"
    assert FEE in second.parse_block("shared_files")[0]["text"]
    assert list_assets(deal.visitor)[0]["summary"]["what"] == "A deck"


def test_a_scanned_pdf_goes_to_the_model_as_the_original(stub_harness):
    deal, scan = stub_harness.create_deal(), build_pdf(draw_scanned_page)
    notes = {"what": "A contract", "details": [{"fact": "The fee is $900."}]}
    stub_harness.models.queue_reply("asset_summariser", "visitor", output=notes)

    assert share_asset(deal.visitor, "scan.pdf", scan)["status"] == "ready"

    for role in ("persona", "asset_summariser"):
        [file] = list_model_calls(stub_harness, role)[0].request.files
        assert (file.media_type, file.data) == ("application/pdf", scan)
    assert list_assets(deal.visitor)[0]["summary"]["details"][0]["fact"] == "The fee is $900."


def test_a_model_without_file_input_is_told_that_a_scan_was_not_read(stub_harness):
    deal = stub_harness.create_deal()
    stub_harness.models.set_default_responder(
        "*",
        lambda call: (
            StubReply(error=ModelError("no files")) if call.request.files else StubReply("Sorry.")
        ),
    )

    share_asset(deal.visitor, "scan.pdf", build_pdf(draw_scanned_page))
    stub_harness.advance_time(seconds=2)

    assert deal.visitor.list_message_texts()[-1] == "Sorry."
    [file] = list_model_calls(stub_harness, "persona")[-1].parse_block("shared_files")
    assert "scan could not be shown" in file["not_read"]


def test_a_long_file_is_truncated_with_a_notice_and_a_short_one_is_complete(stub_harness):
    pane = stub_harness.create_deal().visitor
    files = (
        upload_asset(pane, "long.txt", b"word " * 100_000),
        upload_asset(pane, "brief.txt", BRIEF),
    )

    pane.send_message("Both", asset_ids=[asset["id"] for asset in files])

    long_file, short_file = list_model_calls(stub_harness, "persona")[0].parse_block("shared_files")
    assert short_file["text"] == BRIEF.decode()
    assert len(long_file["text"]) + len(short_file["text"]) == MAX_TURN_ATTACHMENT_CHARS
    assert "499,999" in long_file["cut"]
