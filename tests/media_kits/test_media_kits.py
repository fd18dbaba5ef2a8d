"""The media kit: its API, its published prices, its photo and its PDF."""

import io
import subprocess

import pytest
from PIL import Image

from tests.support.harness import MANDATE, build_terms
from tests.support.media_kits import MEDIA_KIT, build_photo
from tests.support.page_client import PageClient, select_texts
from tests.support.prerequisites import require_program

EDITOR_PATH = "/dashboard/media-kit"


def test_audience_figures_keep_their_date_until_they_change(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    talent = harness.create_talent()

    def put_channel(status=None, **fields):
        channel = {"platform": "Instagram", "handle": "@mara", "follower_count": 412000} | fields
        return talent.put("/media-kit", {"channels": [channel]}, status)

    assert talent.get("/media-kit")["channels"] == []
    put_channel(measured_on="2026-06-01")
    [channel] = put_channel()["channels"]
    assert [channel[name] for name in ("platform", "handle", "measured_on")] == [
        "instagram",
        "mara",
        "2026-06-01",
    ]
    assert put_channel(follower_count=413000)["channels"][0]["measured_on"] > "2027"
    assert "in the future" in put_channel(422, measured_on="2099-01-01")["detail"]
    for url in "javascript:alert(1)", "data:text/html,x", "ftp://a.test", "mailto:a@b.test":
        put_channel(422, url=url)
    assert put_channel(url="a.test/x")["channels"][0]["url"] == "https://a.test/x"


def test_a_published_price_is_the_current_ask_which_the_desk_accepts(harness):
    deal = harness.create_deal()
    talent, visitor = deal.talent, PageClient(deal.brand)
    path = f"/z/{talent.handle}"
    talent.put("/media-kit", MEDIA_KIT)
    assert visitor.fetch_texts(path, ".package-price, .rates") == [
        "$2,800",
        "$14,000",
        "Price on request",
    ]

    rates = [{"format": "instagram_reel", "ask": 300000, "floor": 211100}]
    talent.put("/mandate", MANDATE | {"rates": rates, "tax_percent": 20})
    talent.put("/media-kit", MEDIA_KIT | {"publishes_rates": True})
    page = visitor.fetch_page(path)
    assert select_texts(page, ".package-price")[1] == "$15,000 plus 20% tax"
    assert select_texts(page, ".rates div")[0] == "Instagram Reel $3,000"
    assert "2,111" not in page.text
    verdict = deal.visitor.propose(build_terms(1500000, 2, paid_usage_days=180))
    assert verdict["verdict"] == "accept"

    talent.put("/mandate", MANDATE | {"paid_usage_percent_per_30_days": None})
    assert visitor.fetch_texts(path, ".package-price")[1] == "Price on request"
    assert "“Launch” shows no price" in PageClient(talent).fetch_page(EDITOR_PATH).text


def test_a_photo_is_reencoded_without_metadata_and_printed_in_the_pdf(harness, tmp_path):
    talent = harness.create_talent()
    path = f"/z/{talent.handle}"

    def upload_photo(data, status):
        talent.call("POST", "/media-kit/photo", status=status, files={"file": ("a.jpg", data)})

    upload_photo(b"<svg xmlns='http://www.w3.org/2000/svg'/>", 422)
    upload_photo(build_photo()[:2000], 422)
    upload_photo(bytes(11 << 20), 413)
    upload_photo(build_photo() + bytes(2 << 20), 204)
    photo = harness.http.get(f"{path}/photo.jpg").content
    assert Image.open(io.BytesIO(photo)).size == (640, 640)
    assert b"secret" in build_photo()
    assert b"secret" not in photo

    talent.put("/media-kit", MEDIA_KIT)
    pdf_path = tmp_path / "kit.pdf"
    pdf_path.write_bytes(harness.http.get(f"{path}/media-kit.pdf").content)
    text = subprocess.check_output([require_program("pdftotext"), pdf_path, "-"], text=True)
    for expected_text in "412,000 followers", "1 December 2026", "$14,000", "Ridgeline", path:
        assert expected_text in text
    assert photo in pdf_path.read_bytes()

    talent.delete("/media-kit/photo")
    assert harness.http.get(f"{path}/photo.jpg").status_code == 404


def test_the_editor_keeps_its_input_and_reports_a_concurrent_change(harness):
    talent = harness.create_talent()
    client = PageClient(talent)
    fingerprint = client.fetch_page(EDITOR_PATH).select_one("[name=fingerprint]")["value"]
    talent.put("/media-kit", {"headline": "By the agency"})
    fields = {"headline": "Mine", "channels_platform.0": "x", "channels_follower_count.0": "lots"}

    page = client.post(EDITOR_PATH, 422, fingerprint=fingerprint, **fields)
    assert page.select_one("details[open] [aria-invalid]")["value"] == "lots"
    assert page.select_one("[name=fingerprint]")["value"] == fingerprint

    fields["channels_follower_count.0"] = "1.2m"
    page = client.post(EDITOR_PATH, 409, fingerprint=fingerprint, **fields)
    client.post(EDITOR_PATH, fingerprint=page.select_one("[name=fingerprint]")["value"], **fields)
    assert talent.get("/media-kit")["channels"][0]["follower_count"] == 1_200_000


def test_a_request_for_rates_gets_the_kit_and_the_base_price(stub_harness):
    deal = stub_harness.create_guest_deal()
    deal.talent.put("/media-kit", MEDIA_KIT)
    deal.visitor.queue_reply("Here you go. What is the product?", ("share_rates", {}))

    deal.visitor.send_message("What are your rates? Can you send a media kit?")

    text = " ".join(deal.visitor.list_message_texts())
    for expected_text in "$2,800", "+25% per 30 days", "412,000", f"/z/{deal.talent.handle}":
        assert expected_text in text
    call = next(call for call in stub_harness.models.recorded_calls if call.role == "persona")
    assert '"follower_count":412000' in call.request.stable_context


@pytest.mark.parametrize("has_prices", [True, False])
def test_without_a_model_one_line_has_the_kit_and_only_published_prices(harness, has_prices):
    deal = harness.create_deal()
    deal.talent.put("/media-kit", MEDIA_KIT | ({} if has_prices else {"packages": []}))

    deal.visitor.send_message("What are your rates? Can you send a media kit?")
    deal.visitor.send_message("Thanks.")

    _, first_reply, _, second_reply = deal.visitor.list_message_texts()
    assert f"/z/{deal.talent.handle}" in first_reply
    assert ("$2,800" in first_reply) == has_prices
    assert "412,000" in first_reply
    assert "412,000" not in second_reply


def test_a_format_and_category_get_the_base_price_unless_it_is_banned(harness):
    visitor = harness.create_deal().visitor
    question = {"category": "fitness", "deliverables": build_terms()["deliverables"]}

    verdict = visitor.propose(question)

    assert verdict["verdict"] == "ask"
    assert verdict["message"].startswith(
        "Our base price is $2,800 per Instagram Reel. Paid usage adds 25% per 30 days. "
        "Exclusivity adds 20% per 30 days. For an exact quote, could you tell us how many days"
    )
    assert "$" not in visitor.propose(question | {"category": "gambling"})["message"]
