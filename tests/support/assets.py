"""Helpers that share a file as a user does: upload it, then attach it to a message."""

import io

from tests.support.files import build_image


def upload_asset(pane, name, data, status=201):
    response = pane.person.request("POST", f"{pane.path}/assets", files={"file": (name, data)})
    assert response.status_code == status, response.text
    return response.json()


def share_asset(pane, name, data, text="Have a look."):
    asset = upload_asset(pane, name, data)
    pane.send_message(text, asset_ids=[asset["id"]])
    return asset


def list_assets(pane):
    return pane.person.get(f"{pane.path}/assets")["assets"]


def download_asset(pane, asset):
    return pane.person.request("GET", f"/assets/{asset['id']}/file")


def list_model_calls(harness, role, side=None):
    return [
        call
        for call in harness.models.recorded_calls
        if call.role == role and side in (None, call.side)
    ]


def draw_scanned_page(canvas):
    """Fill a PDF page with an image, so that it has no text layer."""
    from reportlab.lib.utils import ImageReader

    canvas.drawImage(ImageReader(io.BytesIO(build_image())), 0, 0, 595, 842)
