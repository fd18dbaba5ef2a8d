"""Each POST form in the templates declares how it handles a retry and a stale tab."""

import re

from zagent.web.templating import TEMPLATE_DIRECTORY

POST_FORM_PATTERN = re.compile(r'<form\b[^>]*method="post".*?</form>', re.DOTALL)
# An idempotency key, a version that the server checks, or the check in stale-forms.js.
SAFEGUARD_PATTERN = re.compile(
    r'client_id|parts\.notices|"(version|fingerprint|shown|stamp|previewed)"|data.overwrites'
)
# Maps a reason to the templates of the forms that it exempts, with one entry for each form.
EXEMPTIONS = {
    "The server rejects or ignores a repeat, by the record's state or a unique value": """
        account/delete account/members agency/add agency/add agency/consent agency/consent
        agency/consent dashboard/calendar dashboard/unconfirmed_emails invoices/settings
        mail/channels mail/leads mail/leads mail/leads mail/room_entry payments/disputes
        payments/disputes payments/payment rooms/participants sign_in/link ui/cards ui/cards
        ui/cards
    """,
    "It sets one explicit value or file, which a repeat sets again": """
        deals/parts mail/mailbox mail/unsubscribe media_kits/editor ops/records rooms/room
        ui/campaigns
    """,
    "It previews, or starts a flow that a later step confirms": """
        agency/import agency/import agreement dashboard/import mail/mailbox mandate/editor
        onboarding/form onboarding/landing onboarding/start payments/payouts
    """,
    "A repeat issues another link, code, token or demo room": """
        account/index agency/talent dashboard/calendar_feed mail/channels media_kits/sharing
        ops/rooms sign_in/request_link
    """,
    "Its caller supplies the fields": "ui/chat ui/forms unsaved_form",
}


def test_each_post_form_has_a_safeguard_or_an_exemption():
    template_names = [
        path.relative_to(TEMPLATE_DIRECTORY).with_suffix("").as_posix()
        for path in TEMPLATE_DIRECTORY.rglob("*.html")
        for form in POST_FORM_PATTERN.findall(path.read_text())
        if not SAFEGUARD_PATTERN.search(form)
    ]

    assert sorted(template_names) == sorted(" ".join(EXEMPTIONS.values()).split())


def test_each_post_form_has_the_method_attribute_that_the_scripts_select():
    for path in TEMPLATE_DIRECTORY.rglob("*.html"):
        methods = re.findall(r"<form\b[^>]*?\smethod=([^\s>]+)", path.read_text())
        assert set(methods) <= {'"get"', '"post"'}, path
