"""Builders of PDF, Word, Excel, image and ZIP files for upload tests."""

import io
import textwrap
import zipfile


def save_to_bytes(save, *args):
    buffer = io.BytesIO()
    save(buffer, *args)
    return buffer.getvalue()


def build_pdf(*pages, **options):
    """Return a PDF. Each page is text, which may overflow to more pages, or a drawing callback."""
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(io.BytesIO(), **options)
    for page in pages:
        if callable(page):
            page(canvas)
        else:
            lines = [line for part in page.splitlines() for line in textwrap.wrap(part, 85)]
            for line_index, line in enumerate(lines):
                if line_index and line_index % 50 == 0:
                    canvas.showPage()
                canvas.drawString(30, 800 - 15 * (line_index % 50), line)
        canvas.showPage()
    return canvas.getpdfdata()


def build_docx(text):
    import docx

    document = docx.Document()
    for line in text.splitlines():
        document.add_paragraph(line)
    return save_to_bytes(document.save)


def build_xlsx(**sheets):
    import openpyxl

    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return save_to_bytes(workbook.save)


def build_image(image_format="PNG", size=(40, 30), mode="RGB"):
    from PIL import Image

    return save_to_bytes(Image.new(mode, size).save, image_format)


def build_zip(entries):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return buffer.getvalue()
