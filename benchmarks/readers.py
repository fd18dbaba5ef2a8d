"""Accuracy of the amount parser on public data.

Run `python -m benchmarks.readers [DATA_DIRECTORY]`. A string is "right" if it parses to the
labelled amount, or is rejected when the label is not a single amount; "asked about" if it is
rejected although it has one; otherwise "wrong". "Alone" sets no currency. "Currency set" sets one
that the string's currency symbol can denote, as a form or a roster's currency column would. The
rules were developed against these data sets, so this is not a held-out score.
"""

import sys
from pathlib import Path

from tests.support.amounts import iter_money_phrases, iter_price_strings, score_examples


def main():
    data_directory = (
        Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2] / "shared" / "data"
    )
    for name, iter_examples in (
        ("price-strings", iter_price_strings),
        ("money-phrases", iter_money_phrases),
    ):
        for label, currency_set in (("alone", False), ("currency set", True)):
            outcomes = score_examples(
                iter_examples(data_directory / name), currency_set=currency_set
            )
            print(
                f"{name}, {label}: {len(outcomes['right'])} right, {len(outcomes['asked'])} asked "
                "about, "
                f"{len(outcomes['wrong'])} wrong {outcomes['wrong'] or ''}"
            )


if __name__ == "__main__":
    main()
