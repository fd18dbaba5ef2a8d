from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import pytest
from bs4 import BeautifulSoup

from zagent.web.templating import (
    format_initials,
    format_major_units,
    get_jinja_environment,
    render_template,
    render_timestamp,
)

MARKUP = '"><script>alert(1)</script>'


def render_fragment(source, **context):
    return BeautifulSoup(get_jinja_environment().from_string(source).render(context), "html.parser")


@pytest.mark.parametrize(
    "call",
    [
        "button(x, href=x, data_note=x)",
        "post_button(x, x, values={'note': x}, confirm=x)",
        "input(x, x, x, hint=x, error=x, unit=x, placeholder=x)",
        "textarea(x, x, x)",
        "select(x, x, [x], x)",
        "money(x, x, x, x)",
        "switch(x, x, hint=x)",
        "copy_field(x, x, x)",
        "row(x, x, x, avatar=x, meta=x, end=x)",
        "status(x)",
        "notice(x, title=x)",
        "message('agent', x, x, stage=x)",
        "attachment(x, x, x)",
        "cell(x, x)",
        "code(x)",
    ],
)
def test_markup_given_to_a_component_stays_text(call):
    page = render_fragment("{{ ui." + call + " }}", x=MARKUP)
    assert page.find("script") is None
    assert "alert(1)" in str(page)


def test_an_error_is_tied_to_its_field_and_zero_is_kept():
    page = render_fragment("{{ ui.input('days', 'Days', 0, error='Too few', disabled=0) }}")
    assert page.input["value"] == "0"
    assert not page.input.has_attr("disabled")
    assert page.find(id=page.input["aria-describedby"]).text.strip() == "Too few"


def test_a_currency_outside_the_choices_stays_selected():
    page = render_fragment("{{ ui.money('fee', 'Fee', '5', 'SEK', currencies=['USD', 'EUR']) }}")
    assert page.select_one("option[selected]").text == "SEK"


@pytest.mark.parametrize(("count", "in_bar", "in_menu"), [(5, 5, 0), (6, 4, 2)])
def test_the_tab_bar_overflows_past_five_items(count, in_bar, in_menu):
    item = SimpleNamespace(href="/", label="Home", icon="home", badge=None, current=False)
    viewer = SimpleNamespace(id="acc_1", name="Maya Chen", role="talent", handle="maya")
    html = render_template(
        "error.html", status=404, message="Gone.", viewer=viewer, nav=[item] * count
    )
    page = BeautifulSoup(html, "html.parser")
    assert (len(page.select(".tabbar > a")), len(page.select(".more a"))) == (in_bar, in_menu)


def test_a_datetime_is_formatted_in_utc():
    timestamp = datetime(2027, 3, 1, 1, 30, tzinfo=timezone(timedelta(hours=2)))
    assert render_timestamp(timestamp).striptags() == "28 Feb 2027, 23:30 UTC"
    assert render_timestamp(timestamp.isoformat()) == render_timestamp(timestamp)


@pytest.mark.parametrize(
    ("name", "letters"), [("Maya van Chen", "MC"), ("halo", "H"), ("Oak & Ash", "OA"), ("", "?")]
)
def test_initials_come_from_the_first_and_last_word(name, letters):
    assert format_initials(name) == letters


def test_a_form_shows_amounts_in_major_units():
    assert [
        format_major_units(280_000, "USD"),
        format_major_units(500, "JPY"),
        format_major_units(None, "USD"),
        format_major_units(1_252_430, "GBP"),
    ] == ["2800", "500", "", "12524.30"]
