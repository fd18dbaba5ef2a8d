import io
import json
import struct
import zlib
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.lib.utils import ImageReader

from tests.support.files import (
    build_docx,
    build_image,
    build_pdf,
    build_xlsx,
    build_zip,
    save_to_bytes,
)
from tests.support.prerequisites import require_public_data
from zagent.domain.assets.passages import PassageFinder
from zagent.domain.core.errors import TooLargeError
from zagent.gateways.documents import (
    MAX_BYTES,
    UnreadableDocumentError,
    extract_page_text,
    read_document,
    resize_image_for_model,
)

CLAUSE = "The Brand will pay the Talent $2,800 on booking."
OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)


def draw_scanned_page(canvas):
    canvas.drawImage(ImageReader(io.BytesIO(build_image())), 0, 0, 595, 842)
    canvas.drawString(20, 20, "Scanned with ScanApp")


@pytest.mark.parametrize(
    ("suffix", "build_file"), [("txt", str.encode), ("pdf", build_pdf), ("docx", build_docx)]
)
def test_real_contracts_keep_every_labelled_clause(suffix, build_file):
    data_directory = require_public_data("endorsement-contracts")
    clause_count = 0
    for name, labels in json.loads((data_directory / "labels.json").read_text("utf-8")).items():
        contract_text = (data_directory / "contracts" / name).read_text("utf-8")
        text = read_document(f"contract.{suffix}", build_file(contract_text)).text
        compact_text, passages = "".join(text.split()), PassageFinder(text)
        del labels["source_file"]
        for clause in (clause for label in labels.values() for clause in label["clauses"]):
            for part in clause.split("<omitted>"):  # One label skips a page footer.
                assert "".join(part.split()) in compact_text, name
                assert len(part) < 40 or passages.find(part), part
            clause_count += 1
    assert clause_count == 79


def test_excel_gives_each_sheet_with_plain_numbers_and_dates():
    rates = [["Format", "Fee", "From"], [], ["Reel", 2800, date(2027, 3, 1)], ["Story", None, 0.3]]
    document = read_document("rates.xlsx", build_xlsx(Rates=rates, Notes=[["Net 30"]]))

    assert document.text == (
        "[Sheet: Rates]\nFormat | Fee | From\nReel | 2800 | 2027-03-01\nStory |  | 0.3\n"
        "[Sheet: Notes]\nNet 30"
    )


def test_a_pdf_shows_its_filled_fields_and_marks_its_scanned_pages():
    def draw_form_field(canvas):
        canvas.acroForm.textfield(name="fee", value="USD 4,100", x=50, y=700)

    document = read_document(
        "notes.txt", build_pdf(CLAUSE, draw_form_field, draw_scanned_page), "text/plain"
    )

    assert (document.media_type, document.native) == ("application/pdf", True)
    for expected_text in (CLAUSE, "USD 4,100", "[Page 3 is a picture"):
        assert expected_text in document.text


def test_a_pdf_that_only_restricts_editing_is_read_as_text():
    restricted_pdf = build_pdf(CLAUSE, encrypt=StandardEncryption("", "owner", canModify=0))
    document = read_document("deal.pdf", restricted_pdf)
    assert (document.text, document.native) == (CLAUSE, False)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_an_image_is_known_by_its_content(kind):
    document = read_document("logo.html", build_image(kind), "text/html")
    assert (document.media_type, document.native) == (f"image/{kind.lower()}", True)


def test_only_an_image_too_big_for_a_model_is_shrunk():
    small_image = build_image()
    assert resize_image_for_model(small_image, "image/png") == (small_image, "image/png")
    data, media_type = resize_image_for_model(build_image(size=(9000, 90)), "image/png")
    assert (Image.open(io.BytesIO(data)).size, media_type) == ((2000, 20), "image/jpeg")


def test_text_saved_on_windows_reads_the_same():
    document = read_document("RATES.CSV", "\ufeffReel;£900\r\nStory;€5\r\n".encode(), "image/png")
    assert (document.media_type, document.text) == ("text/csv", "Reel;£900\nStory;€5")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("The fee is £900 for one reel. We’d like 30 days’ usage.", "cp1252"),
        ("Zażółć: współpraca z marką, płatność w złotych.", "cp1250"),
        ("Гонорар за ролик составляет 90 000 рублей.", "cp1251"),
        ("動画一本の報酬は九万円です。", "cp932"),
        ("Fee: €900", "utf-16"),
        ("Fee: €900", "utf-8"),
        pytest.param("Terms. " * 40_000 + "Fee: £900", "utf-8", id="long-ascii-prefix"),
    ],
)
def test_a_text_file_is_decoded_in_its_own_encoding(text, encoding):
    decoded_text, *notices = read_document("brief.txt", text.encode(encoding)).text.splitlines()
    assert decoded_text == text
    assert ("Encoding guessed" in "".join(notices)) == encoding.startswith("cp")


def test_a_web_page_marks_struck_out_text():
    page = b'<p>Reel <del>$9<b>00</b></del> $700<p style="text-decoration:line-through">Q&amp;A'
    assert extract_page_text(page) == "Reel [struck out: $900] $700\n[struck out: Q&A]"


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("iso-8859-2", "Łódź"),
        ("iso-8859-15", "€5"),
        ("shift_jis", "料金表"),
        ("utf-16", "Café"),
        ("utf-8-sig", "Café"),
    ],
)
def test_a_web_page_is_decoded_by_its_declared_charset_or_byte_order_mark(encoding, text):
    assert extract_page_text(f'<meta charset="{encoding}"><p>{text}'.encode(encoding)) == text


def test_a_web_page_gives_its_words_and_not_its_code():
    page = """<!DOCTYPE html><meta charset="windows-1252"><title>Café</title>
    <meta property="og:description" content="48K followers"><style>p {}</style>
    <script>let x = "<p>no</p>"</script><!-- no --><p>Reels from <b>£9</b>00 &amp;
    up<br>Net 30<table><tr><th>Story</th><td>£200</td></tr></table>"""
    assert read_document("kit", page.encode("cp1252")).text == (
        "Café\n48K followers\nReels from £900 & up\nNet 30\nStory | £200"
    )


@given(st.lists(st.sampled_from(["<p>", "</p>", "<td>", "</div>", "<b>", "<br>", "é", "1", " "])))
def test_broken_markup_loses_no_words(pieces):
    words = "".join(piece for piece in pieces if piece in "é1")
    assert "".join(extract_page_text("".join(pieces)).replace("|", "").split()) == words


@given(st.sampled_from(["a.txt", "a.html", "a.pdf", ""]), st.binary() | st.text().map(str.encode))
def test_any_bytes_give_storable_text_or_a_named_cause(name, data):
    try:
        text = read_document(name, data).text
    except UnreadableDocumentError as error:
        assert error.extra["cause"] in ("empty", "damaged", "unsupported")
    else:
        assert text.encode() and "\0" not in text


def build_pixel_bomb():
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    return build_image()[:12] + header + struct.pack(">I", zlib.crc32(header)) + build_image()[33:]


def build_pdf_bomb():
    """Return a PDF whose only page decompresses to 1 GB."""
    compressor = zlib.compressobj()
    first_block, repeated_block = (
        compressor.compress(b" " * 2**20) + compressor.flush(zlib.Z_FULL_FLUSH) for _ in "12"
    )
    stream = zlib.compress(first_block + repeated_block * 1000)
    return (
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        b"2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]/Contents 4 0 R>>endobj\n"
        b"4 0 obj<</Length %d/Filter[/FlateDecode/FlateDecode]>>stream\n%b\nendstream endobj\n"
        b"trailer<</Root 1 0 R>>"
    ) % (len(stream), stream)


def build_zip_bomb():
    data = bytearray(build_zip({"word/document.xml": " "}))
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 2**31)
    return bytes(data)


def build_sheet_bomb():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    return save_to_bytes(book.save)


UNREADABLE_FILES = {
    "scan.pdf": (lambda: build_pdf(*[draw_scanned_page] * 101), "scanned"),
    "locked.pdf": (lambda: build_pdf(CLAUSE, encrypt="secret"), "password"),
    "locked.docx": (lambda: OLD_OFFICE + "EncryptedPackage\0".encode("utf-16-le"), "password"),
    "old.doc": (lambda: OLD_OFFICE + "WordDocument\0".encode("utf-16-le"), "not a kind"),
    "nothing.pdf": (bytes, "empty"),
    "blank.pdf": (lambda: build_pdf(""), "empty"),
    "blank.docx": (lambda: build_docx(" "), "empty"),
    "blank.xlsx": (build_xlsx, "empty"),
    "cut.pdf": (lambda: build_pdf(CLAUSE)[:300], "damaged"),
    "cut.docx": (lambda: build_docx(CLAUSE)[:3000], "damaged"),
    "cut.png": (lambda: build_image()[:45], "damaged"),
    "login.pdf": (lambda: b"<html>Sign in</html>", "not really a .pdf"),
    "photos.zip": (lambda: build_zip({"a.png": ""}), "not a kind"),
    "clip.mp4": (lambda: b"\0\0\0\x18ftypmp42", "not a kind"),
    "nul.txt": (lambda: b"Fee\0 900", "control characters"),
    "long.txt": (lambda: b"a" * 2_000_001, "more than 2,000,000 characters"),
    "long.pdf": (lambda: build_pdf(*[""] * 1001), "more than 1,000 pages"),
    "deep.html": (lambda: b"<div>" * 5000, "1,000 deep"),
    "bomb.docx": (build_zip_bomb, "unpacks to more than 200 MB"),
    "dense.docx": (lambda: build_zip({"word/document.xml": "<a>" + "<p/>" * 10**7}), "expands"),
    "bomb.png": (build_pixel_bomb, "64 megapixels"),
    "bomb.pdf": (build_pdf_bomb, "expands to more"),
    "bomb.xlsx": (build_sheet_bomb, "expands to more"),
}


@pytest.mark.parametrize("name", UNREADABLE_FILES)
def test_an_unreadable_file_is_refused_with_its_cause(name):
    build_file, cause = UNREADABLE_FILES[name]
    with pytest.raises(UnreadableDocumentError, match=f"{name}.*{cause}"):
        read_document(name, build_file())


def test_reading_a_slow_file_times_out(monkeypatch):
    monkeypatch.setattr("zagent.gateways.sandbox.TIMEOUT_SECONDS", 0.0001)
    with pytest.raises(UnreadableDocumentError, match="seconds to read"):
        read_document("slow.pdf", build_pdf(CLAUSE))


def test_a_file_over_25_mb_is_too_large():
    with pytest.raises(TooLargeError, match="25 MB"):
        read_document("big.pdf", bytes(MAX_BYTES + 1))
