"""SVG bar and line charts. Widths are percentages, so text does not shrink on a phone."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from zagent.domain.core.money import format_money

Series = Mapping[str, Sequence[float | None]]

_PLOT_TOP, _PLOT_BOTTOM, _CHART_HEIGHT = 10, 180, 204
_COLOUR_COUNT = 4
_MAX_LABELS = 6
_MAX_LABEL_CHARACTERS = 36  # Total that fits on a phone's x axis.
_DEFAULT_EMPTY_MESSAGE = "Nothing to show yet."


@dataclass(frozen=True)
class _Plot:
    labels: Sequence[str]
    series: Series
    ticks: Sequence[float]
    format_value: Callable[[float], str]

    @property
    def slot_width(self) -> float:
        return 100 / len(self.labels)

    def calculate_x(self, index: int) -> float:
        return (index + 0.5) * self.slot_width

    def calculate_y(self, value: float) -> float:
        fraction = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return _PLOT_BOTTOM - fraction * (_PLOT_BOTTOM - _PLOT_TOP)

    def iter_points(self) -> Iterator[tuple[int, int, float, str]]:
        """Yield (series index, label index, value, tooltip) for each non-null value."""
        for series_index, (name, values) in enumerate(self.series.items()):
            for label_index, (label, value) in enumerate(zip(self.labels, values, strict=True)):
                if value is not None:
                    yield (
                        series_index,
                        label_index,
                        value,
                        f"{label}, {name}: {self.format_value(value)}",
                    )


def render_bar_chart(
    title: str,
    labels: Sequence[str],
    series: Series,
    *,
    currency: str | None = None,
    unit: str = "",
    empty: str = _DEFAULT_EMPTY_MESSAGE,
) -> Markup:
    """Render one bar per series and label. With `currency`, values are minor units."""
    return _render_chart(_render_bars, title, labels, series, currency, unit, empty)


def render_line_chart(
    title: str,
    labels: Sequence[str],
    series: Series,
    *,
    currency: str | None = None,
    unit: str = "",
    empty: str = _DEFAULT_EMPTY_MESSAGE,
) -> Markup:
    """Render one line per series, with gaps at None. With `currency`, values are minor units."""
    return _render_chart(_render_lines, title, labels, series, currency, unit, empty)


def _render_chart(
    render_marks: Callable[[_Plot], Iterator[Markup]],
    title: str,
    labels: Sequence[str],
    series: Series,
    currency: str | None,
    unit: str,
    empty_message: str,
) -> Markup:
    values = [
        value for series_values in series.values() for value in series_values if value is not None
    ]
    if not any(values):
        return Markup('<p class="chart-empty">{}</p>').format(empty_message)

    def format_value(value: float) -> str:
        if currency:
            return format_money(round(value), currency)
        return f"{value:,.4f}".rstrip("0").rstrip(".") + (f" {unit}" if unit else "")

    is_integral = bool(currency) or all(value == int(value) for value in values)
    plot = _Plot(
        labels,
        series,
        _calculate_ticks(min(0, *values), max(0, *values), is_integral),
        format_value,
    )
    return Markup(
        '<figure class="chart">{legend}<div class="chart-plot">'
        '<svg role="img" aria-label="{title}" width="100%" height="{height}">{marks}</svg>'
        "</div>{table}</figure>"
    ).format(
        legend=_render_legend(series),
        title=title,
        height=_CHART_HEIGHT,
        marks=Markup().join([*_render_axes(plot), *render_marks(plot)]),
        table=_render_data_table(title, plot),
    )


def _calculate_ticks(minimum: float, maximum: float, is_integral: bool) -> list[float]:
    """Return round axis values that span `minimum` to `maximum` in about four steps."""
    minimum_step = max((maximum - minimum) / 4, 1 if is_integral else 0.0001)
    magnitude = 10.0 ** math.floor(math.log10(minimum_step))
    step = next(
        magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor >= minimum_step
    )
    return [
        step * count for count in range(math.floor(minimum / step), math.ceil(maximum / step) + 1)
    ]


def _get_colour_class(series_index: int) -> str:
    return f"series-{series_index % _COLOUR_COUNT + 1}"


def _render_axes(plot: _Plot) -> Iterator[Markup]:
    for tick in plot.ticks:
        yield Markup(
            '<line class="chart-grid" x1="0" x2="100%" y1="{y:.1f}" y2="{y:.1f}"/>'
            '<text x="-8" y="{y:.1f}" dy="4" text-anchor="end">{text}</text>'
        ).format(y=plot.calculate_y(tick), text=plot.format_value(tick))
    max_label_length = max(len(str(label)) for label in plot.labels)
    label_count = max(1, min(_MAX_LABELS, _MAX_LABEL_CHARACTERS // max(max_label_length, 1)))
    stride = math.ceil(len(plot.labels) / label_count)
    # The stride is aligned to the last label, so the newest period is always labelled.
    for index in range((len(plot.labels) - 1) % stride, len(plot.labels), stride):
        yield Markup('<text x="{:.2f}%" y="{}" text-anchor="middle">{}</text>').format(
            plot.calculate_x(index), _CHART_HEIGHT - 4, plot.labels[index]
        )


def _render_bars(plot: _Plot) -> Iterator[Markup]:
    width = min(plot.slot_width * 0.7 / len(plot.series), 10)
    for series_index, label_index, value, tooltip in plot.iter_points():
        left = plot.calculate_x(label_index) + (series_index - len(plot.series) / 2 + 0.05) * width
        top, bottom = sorted((plot.calculate_y(value), plot.calculate_y(0)))
        yield Markup(
            '<rect class="chart-mark {}" x="{:.2f}%" y="{:.1f}" width="{:.2f}%" height="{:.1f}"'
            ' rx="3"><title>{}</title></rect>'
        ).format(_get_colour_class(series_index), left, top, width * 0.9, bottom - top, tooltip)


def _render_lines(plot: _Plot) -> Iterator[Markup]:
    columns = list(plot.series.values())
    for series_index, label_index, value, tooltip in plot.iter_points():
        x, y = plot.calculate_x(label_index), plot.calculate_y(value)
        if label_index and (previous_value := columns[series_index][label_index - 1]) is not None:
            yield Markup(
                '<line class="chart-line {}" x1="{:.2f}%" y1="{:.1f}" x2="{:.2f}%" y2="{:.1f}"/>'
            ).format(
                _get_colour_class(series_index),
                plot.calculate_x(label_index - 1),
                plot.calculate_y(previous_value),
                x,
                y,
            )
        yield Markup(
            '<circle class="chart-mark {}" cx="{:.2f}%" cy="{:.1f}" r="3">'
            "<title>{}</title></circle>"
        ).format(_get_colour_class(series_index), x, y, tooltip)


def _render_legend(series: Series) -> Markup:
    if len(series) < 2:
        return Markup()
    entries = Markup().join(
        Markup('<span class="{}">{}</span>').format(_get_colour_class(series_index), name)
        for series_index, name in enumerate(series)
    )
    return Markup('<div class="chart-legend">{}</div>').format(entries)


def _render_data_table(title: str, plot: _Plot) -> Markup:
    """Render the plotted values as a visually hidden table for screen readers."""
    header_cells = Markup().join(
        Markup('<th scope="col">{}</th>').format(name) for name in plot.series
    )
    rows = Markup().join(
        Markup('<tr><th scope="row">{}</th><td>{}</td></tr>').format(
            label,
            Markup("</td><td>").join(
                "none" if value is None else plot.format_value(value) for value in row
            ),
        )
        for label, *row in zip(plot.labels, *plot.series.values(), strict=True)
    )
    return Markup(
        '<div class="visually-hidden"><table><caption>{}</caption>'
        "<tr><td></td>{}</tr>{}</table></div>"
    ).format(title, header_cells, rows)
