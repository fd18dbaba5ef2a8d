from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zagent.web.charts import render_bar_chart, render_line_chart


def list_element_texts(chart, tag):
    return [element.text for element in ElementTree.fromstring(chart).iter(tag)]


def list_shape_attributes(chart, tag):
    return [
        element.attrib
        for element in ElementTree.fromstring(chart).iter(tag)
        if element.get("class") != "chart-grid"
    ]


def test_bars_are_in_proportion_from_zero():
    small, large = list_shape_attributes(
        render_bar_chart("Deals", ["Jan", "Feb"], {"Deals": [10, 40]}), "rect"
    )
    assert float(large["height"]) == pytest.approx(4 * float(small["height"]))


def test_a_negative_bar_extends_down_from_the_zero_line():
    gain, loss = list_shape_attributes(
        render_bar_chart("Gain", ["Jan", "Feb"], {"Gain": [30, -10]}), "rect"
    )
    assert float(loss["y"]) == pytest.approx(float(gain["y"]) + float(gain["height"]))


def test_grouped_bars_stand_side_by_side_with_a_legend():
    chart = render_bar_chart("Fees", ["Jan"], {"First bid": [1], "Final fee": [2]})
    first, second = list_shape_attributes(chart, "rect")
    assert float(first["x"][:-1]) + float(first["width"][:-1]) < float(second["x"][:-1])
    assert list_element_texts(chart, "span") == ["First bid", "Final fee"]


def test_money_is_formatted_on_the_axis_and_for_screen_readers():
    chart = render_bar_chart("Booked", ["Jan"], {"Booked": [280_000]}, currency="USD")
    assert list_element_texts(chart, "text") == ["$0", "$1,000", "$2,000", "$3,000", "Jan"]
    assert list_element_texts(chart, "td")[-1] == "$2,800"


def test_counts_get_no_fractional_ticks():
    assert list_element_texts(render_bar_chart("Deals", ["Jan"], {"Deals": [1]}), "text") == [
        "0",
        "1",
        "Jan",
    ]


def test_a_missing_value_breaks_the_line():
    chart = render_line_chart("Wait", list("abcd"), {"Median": [1, 2, None, 4]}, unit="ms")
    assert (
        len(list_shape_attributes(chart, "circle")),
        len(list_shape_attributes(chart, "line")),
    ) == (3, 1)


@pytest.mark.parametrize("values", [[], [None], [0, 0]])
def test_no_data_gives_the_empty_text(values):
    chart = render_line_chart(
        "Spend", ["day"] * len(values), {"Spend": values}, empty="No runs yet."
    )
    assert list_element_texts(chart, "p") == ["No runs yet."]


@pytest.mark.parametrize("draw", [render_bar_chart, render_line_chart])
def test_markup_in_any_label_stays_text(draw):
    markup = '"><script>'
    chart = draw(markup, [markup], {markup: [1], "Other": [2]}, unit=markup)
    assert list_element_texts(chart, "script") == []
    assert list_element_texts(chart, "caption") == [markup]


@given(st.lists(st.integers(-(10**13), 10**13) | st.floats(-1e6, 1e6, width=32), max_size=40))
def test_every_point_is_inside_the_chart_area(values):
    chart = render_line_chart("Any", [str(index) for index in range(len(values))], {"Any": values})
    points = list_shape_attributes(chart, "circle")
    assert len(points) == (len(values) if any(values) else 0)
    assert all(0 <= float(point["cy"]) <= 204 for point in points)
