"""A media kit with its published prices, as the page, the PDF and messages present it."""

from dataclasses import dataclass
from datetime import date

from babel.numbers import format_compact_decimal

from zagent.domain.accounts.accounts import Profile
from zagent.domain.core.blocks import Block, Fields, Heading, Paragraph, Table
from zagent.domain.core.money import format_money
from zagent.domain.desk.rate_card import build_rate_rows
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.mandates.pricing import calculate_price
from zagent.domain.media_kits.media_kit import KitChannel, MediaKit, Package
from zagent.domain.media_kits.platforms import get_platform
from zagent.domain.terms.terms import Terms, describe_deliverables, format_long_date


@dataclass(frozen=True)
class PricedPackage:
    package: Package
    terms: Terms
    """Has a fee only if the package's price is published."""
    price_text: str
    tax_text: str

    def list_contents(self) -> list[str]:
        package = self.package
        rights = {"paid usage": package.paid_usage_days, "exclusivity": package.exclusivity_days}
        return [
            *(describe_deliverables((item,)) for item in self.terms.deliverables or ()),
            *([f"{package.hours} h in person"] if package.hours else []),
            *(f"{days} days of {label}" for label, days in rights.items() if days),
        ]

    def format_price(self) -> str:
        return f"{self.price_text} {self.tax_text}".strip()


@dataclass(frozen=True)
class PublicKit:
    kit: MediaKit
    packages: list[PricedPackage]
    rate_rows: list[tuple[str, str]]
    photo_digest: str | None

    def list_price_rows(self) -> list[tuple[str, str]]:
        """Return every published price: the packages', then the rates."""
        priced_packages = (item for item in self.packages if item.price_text)
        return [
            *((item.package.name, item.format_price()) for item in priced_packages),
            *self.rate_rows,
        ]


def _price_package(package: Package, mandate: Mandate | None) -> PricedPackage:
    terms = package.build_terms()
    price = calculate_price(mandate, terms) if mandate and package.publishes_price else None
    if not (mandate and price):
        return PricedPackage(package, terms, "", "")
    return PricedPackage(
        package,
        terms.model_copy(update={"fee": price.ask, "currency": mandate.currency}),
        format_money(price.ask, mandate.currency),
        f"plus {mandate.tax_percent:g}% tax" if mandate.tax_percent else "",
    )


def build_public_kit(kit: MediaKit, mandate: Mandate | None, photo_digest: str | None) -> PublicKit:
    """Price `kit` at the current asks, so that a published price is what the desk quotes."""
    return PublicKit(
        kit,
        [_price_package(package, mandate) for package in kit.packages],
        build_rate_rows(mandate, mandate.rates) if mandate and kit.publishes_rates else [],
        photo_digest,
    )


def format_compact_count(count: int) -> str:
    """Format `count` as `950`, `412K` or `1.2M`."""
    return format_compact_decimal(count, locale="en", fraction_digits=1)


def describe_figures(channel: KitChannel) -> list[str]:
    templates = (
        f"{{:,}} {get_platform(channel.platform).audience_noun}",
        "{:,} average views",
        "{:g}% engagement",
    )
    return [
        template.format(figure)
        for template, figure in zip(templates, channel.list_figures(), strict=True)
        if figure is not None
    ]


def list_audience_rows(kit: MediaKit) -> list[tuple[str, str]]:
    """Return the label and the dated figures of each channel that has figures."""
    return [
        (
            get_platform(channel.platform).label,
            f"{', '.join(describe_figures(channel))} (as of {format_long_date(day)})",
        )
        for channel in kit.channels
        if (day := channel.measured_on)
    ]


def _build_channel_row(channel: KitChannel) -> tuple[str, ...]:
    handle = f"\n@{channel.handle}" if channel.handle else ""
    return (
        f"{get_platform(channel.platform).label}{handle}",
        ", ".join(describe_figures(channel)),
        format_long_date(channel.measured_on) if channel.measured_on else "",
    )


def _join_lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))


def build_kit_blocks(
    public_kit: PublicKit, profile: Profile, link: str, today: date
) -> tuple[Block, ...]:
    """Return the body of the kit's PDF. `link` is the talent's z-link."""
    kit = public_kit.kit
    blocks: list[Block] = [Paragraph(profile.bio)] if profile.bio else []
    prices_date = format_long_date(today) if public_kit.list_price_rows() else ""
    fields = (("Start a deal", link), ("Website", profile.site), ("Prices as of", prices_date))
    blocks.append(Fields(tuple(row for row in fields if row[1])))
    if kit.channels or kit.audience:
        blocks.append(Heading("Audience"))
    if kit.audience:
        blocks.append(Paragraph(kit.audience))
    if rows := tuple(map(_build_channel_row, kit.channels)):
        blocks.append(Table(rows, ("Channel", "Figures", "As of")))
    if rows := tuple(
        (
            item.package.name,
            _join_lines(", ".join(item.list_contents()), item.package.description),
            item.format_price() or "On request",
        )
        for item in public_kit.packages
    ):
        header = ("Package", "Includes", "Price")
        blocks += [Heading("Packages"), Table(rows, header, has_amount_column=True)]
    if public_kit.rate_rows:
        blocks += [Heading("Rates"), Table(tuple(public_kit.rate_rows), has_amount_column=True)]
    if rows := tuple(
        (_join_lines(work.title, work.brand), _join_lines(work.result, work.url))
        for work in kit.past_work
    ):
        blocks += [Heading("Past work"), Table(rows)]
    if kit.brands:
        blocks += [Heading("Brands"), Paragraph(" · ".join(kit.brands))]
    return tuple(blocks)
