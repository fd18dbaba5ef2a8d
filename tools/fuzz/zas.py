"""Fuzzes the `.zas` parser with mutations of the bundled scenarios."""

import re
from contextlib import suppress
from importlib.resources import files

import orjson
from hypothesis import strategies as st

from tools.fuzz.strategies import assert_linear_time, join_tokens
from zagent.replay.parser import STATEMENTS, parse_script
from zagent.replay.scanner import ScriptError

SCENARIOS = sorted(path.read_text() for path in (files("zagent.replay") / "scenarios").iterdir())
USAGES = [re.sub(r"\|\S+", "", usage) for _, usage in STATEMENTS.values()]
LINES = sorted({line for source in SCENARIOS for line in source.splitlines()} | {*USAGES})
VALUES = [
    *("null", "true", "[]", "{}", '""', '"x"', "[[]]", "[{}]", "[null]", '{"a": 1}', "-1", "0"),
    *("1.5", "1e308", "9" * 30, "999999999d", "9999-12-31", "0001-01-01", '"9999-12-31"', "²", "٣"),
    *('"\\u0000"', '"\\ud800"', "/* x */", "host", "visitor", "none", "2027-02-30", "a.b", "."),
]
TOKENS = [*STATEMENTS, *VALUES, *'\n\n\r\t {}[]":,#@\\', "/*", "*/", "\nvisitor: /* x */\n"]
TOKEN_PATTERN = re.compile(r'/\*.*?\*/|"[^"\n]*"|\{[^{}]*\}|\[[^\[\]]*\]|[\w@.-]+')


@st.composite
def mutate_scenario(draw) -> str:
    lines = draw(st.sampled_from(SCENARIOS)).splitlines()
    random = draw(st.randoms(use_true_random=True))
    for _ in range(random.randint(1, 3)):
        index = random.randrange(len(lines))
        if random.random() < 0.5:
            lines.insert(index, random.choice(random.choice([LINES, USAGES])))
        start = random.randint(0, len(lines[index]))
        if token := TOKEN_PATTERN.search(lines[index], start):
            replacement = random.choice(random.choice([VALUES, VALUES, TOKENS, [""]]))
            lines[index] = lines[index].replace(token[0], replacement, 1)
    return "\n".join(lines)


def check_error_position(source: str) -> None:
    try:
        parse_script(source)
    except ScriptError as error:
        line, column = map(int, str(error).split(":")[1:3])
        assert 1 <= column <= len(re.split(r"\r\n|[\r\n]", source)[line - 1]) + 1, error


def check_text_round_trip(text: str) -> None:
    script = parse_script(f"visitor: {orjson.dumps(f'a{text}z').decode()}\nreply: /* Hello */")
    assert script.turns[0].text == f"a{text}z"


def parse_after_first_turn(source: str) -> None:
    with suppress(ScriptError):
        parse_script(f"visitor: /* Hello */\n{source}")


def check_linear_time(parts: tuple[str, str, str]) -> None:
    assert_linear_time(parse_after_first_turn, parts, 100_000)


statements = st.lists(st.sampled_from(LINES), min_size=1, max_size=3).map(
    lambda lines: "\n".join(["", *lines, ""])
)
CASES = {
    check_error_position: mutate_scenario(),
    check_text_round_trip: join_tokens(TOKENS).filter(
        lambda text: not re.search("[\0\ud800-\udfff]", text)
    ),
    check_linear_time: st.tuples(*[join_tokens(TOKENS, 3) | statements] * 3),
}
