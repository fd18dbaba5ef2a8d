"""Extracts text from one binary file. Call it only in the sandbox."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

lazy import anydoc
lazy import pypdfium2 as pdfium
lazy from lxml import etree
lazy from PIL import Image
lazy from pypdfium2 import raw

from zagent.domain.assets.assets import SCANNED_PAGE_MARKER
lazy from zagent.gateways.office_text import extract_office_text
lazy from zagent.gateways.pdf_text import extract_pdf_page_text

MAX_TEXT_CHARS = 2_000_000
MAX_PAGES = 1_000
MAX_PIXELS = 64_000_000
MAX_UNPACKED_MB = 200
# The lowest limits among model providers.
MAX_NATIVE_PAGES = 100
MAX_NATIVE_PDF_BYTES = 14_000_000

_OFFICE_MEDIA_TYPES = {
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    "doc": "application/msword",
    "ppt": "application/vnd.ms-powerpoint",
    "odt": "application/vnd.oasis.opendocument.text",
    "ods": "application/vnd.oasis.opendocument.spreadsheet",
    "odp": "application/vnd.oasis.opendocument.presentation",
    "rtf": "application/rtf",
}

TOO_LONG_MESSAGE = (
    f"has more than {MAX_TEXT_CHARS:,} characters of text. Send the part that matters."
)
EMPTY_MESSAGE = "is empty: it has no text to read."
DAMAGED_MESSAGE = "is damaged or incomplete. Save or export it again."
ENCRYPTED_MESSAGE = "is encrypted with a password. Send a copy without one."
UNSUPPORTED_MESSAGE = (
    "is not a kind of file that the agent can read. It reads PDF, Word, PowerPoint, Excel and "
    "text files, and PNG, JPEG, GIF and WebP images."
)
SCANNED_MESSAGE = (
    "is scanned, and is too large or restricted for a model to view. "
    "Send the original document, or only the pages that matter."
)


class ExtractionError(Exception):
    """`args` holds a cause code and a message that the caller prefixes with the filename."""


class Extraction(NamedTuple):
    media_type: str
    text: str
    native: bool = False


def _join_lines_within_limit(lines: Iterable[str]) -> str:
    buffer = io.StringIO()
    for line in lines:
        buffer.write(f"{line}\n")
        if buffer.tell() > MAX_TEXT_CHARS:
            raise ExtractionError("too_long", TOO_LONG_MESSAGE)
    return buffer.getvalue()


def read_pdf(data: bytes) -> Extraction:
    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise ExtractionError("encrypted", ENCRYPTED_MESSAGE) from error
        raise
    if len(pdf) > MAX_PAGES:
        raise ExtractionError(
            "too_long", f"has more than {MAX_PAGES:,} pages. Send the part that matters."
        )
    pdf.init_forms()
    image_page_count = 0
    has_text = False

    def iter_page_texts() -> Iterator[str]:
        nonlocal image_page_count, has_text
        for index in range(len(pdf)):
            text, page = extract_pdf_page_text(pdf, index), pdf[index]
            # A scanned page may still have a little text, such as a scanner name or page number.
            if len(text.strip()) < 40 and _has_image(page):
                image_page_count += 1
                text += f"\n[Page {index + 1} {SCANNED_PAGE_MARKER}]"
            elif text.strip():
                has_text = True
            page.close()
            yield f"{text}\n"

    text = _join_lines_within_limit(iter_page_texts())
    is_encrypted = pdfium.raw.FPDF_GetSecurityHandlerRevision(pdf) != -1
    is_native = (
        len(pdf) <= MAX_NATIVE_PAGES and len(data) <= MAX_NATIVE_PDF_BYTES and not is_encrypted
    )
    if image_page_count and not has_text:
        if not is_native:
            raise ExtractionError("scanned", SCANNED_MESSAGE)
        text = ""  # As with an image, a model reads the original.
    elif not text.strip():
        raise ExtractionError("empty", EMPTY_MESSAGE)
    return Extraction("application/pdf", text, is_native)


def _has_image(page: Any) -> bool:
    return any(True for _ in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]))


def read_image(data: bytes) -> Extraction:
    Image.MAX_IMAGE_PIXELS = None  # The stricter check below reports the dimensions.
    with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"]) as image:
        if image.width * image.height > MAX_PIXELS:
            raise ExtractionError(
                "bomb",
                f"is {image.width:,} by {image.height:,} pixels, over the limit of "
                f"{MAX_PIXELS // 10**6} megapixels. Send a smaller copy.",
            )
        image.load()
        subtype = "jpeg" if image.format == "MPO" else str(image.format).lower()
    return Extraction(f"image/{subtype}", "", native=True)


def read_zip(data: bytes) -> Extraction:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_MB * 2**20:
        raise ExtractionError(
            "bomb", f"unpacks to more than {MAX_UNPACKED_MB} MB. Send a smaller copy."
        )
    if any(part.flag_bits & 1 for part in archive.infolist()):
        raise ExtractionError("encrypted", ENCRYPTED_MESSAGE)
    if "word/document.xml" in archive.namelist() and (
        b":altChunk " in archive.read("word/document.xml")
    ):
        raise ExtractionError(
            "unsupported", "has another document inside it. Save it again, or as a PDF."
        )
    return read_office_file(data)


def read_ole_file(data: bytes) -> Extraction:
    """Read an OLE container, the format of .doc, .xls, .ppt and password-protected Office files."""
    if "EncryptedPackage\0".encode("utf-16-le") in data:
        raise ExtractionError("encrypted", ENCRYPTED_MESSAGE)
    extraction = read_office_file(data)
    if extraction.media_type == _OFFICE_MEDIA_TYPES["xlsx"]:  # `anydoc` has one name for both.
        return extraction._replace(media_type="application/vnd.ms-excel")
    return extraction


def read_office_file(data: bytes) -> Extraction:
    file_format = anydoc.format_from_bytes(data)
    if file_format is None or file_format not in _OFFICE_MEDIA_TYPES:
        raise ExtractionError("unsupported", UNSUPPORTED_MESSAGE)
    try:
        text = extract_office_text(data, file_format)
    except anydoc.EncryptedError as error:
        raise ExtractionError("encrypted", ENCRYPTED_MESSAGE) from error
    except anydoc.UnsupportedError as error:
        raise ExtractionError("unsupported", UNSUPPORTED_MESSAGE) from error
    except anydoc.ResourceLimitError as error:
        raise MemoryError from error
    except etree.XMLSyntaxError as error:
        if error.code == etree.ErrorTypes.ERR_NO_MEMORY:
            raise MemoryError from error
        raise
    return Extraction(_OFFICE_MEDIA_TYPES[file_format], text)


READERS = {
    "pdf": read_pdf,
    "image": read_image,
    "zip": read_zip,
    "old_office": read_ole_file,
    "rtf": read_office_file,
}


def read_binary_file(reader_name: str, data: bytes) -> Extraction:
    try:
        return READERS[reader_name](data)
    except ExtractionError, MemoryError, ImportError:
        raise
    # The parsers raise many different exception types for a corrupt file.
    except Exception as error:
        if "limit exceeded" in str(error):
            raise MemoryError from error
        raise ExtractionError("damaged", DAMAGED_MESSAGE) from error
