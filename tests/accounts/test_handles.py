import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zagent.domain.accounts.handles import append_handle_number, derive_handle, parse_handle
from zagent.domain.core.errors import InvalidError


@pytest.mark.parametrize(
    ("name", "handle"),
    [("Zoë O’Brien", "zoe-obrien"), ("Мария", "mariya"), ("🔥", "fire"), ("X", "user-x")],
)
def test_a_name_in_any_script_gives_a_readable_handle(name, handle):
    assert derive_handle(name) == handle


@given(st.text(max_size=120))
def test_any_name_gives_a_valid_handle_even_when_its_first_is_taken(name):
    first = derive_handle(name)
    second = append_handle_number(first, 2)
    assert first != second
    assert all(re.fullmatch("[a-z0-9-]{2,40}", handle) for handle in (first, second))


def test_a_typed_handle_is_normalized_and_a_link_is_rejected():
    assert parse_handle(" @Ana.Silva ") == "ana-silva"
    with pytest.raises(InvalidError, match="not a handle"):
        parse_handle("https://example.com/ana")
