"""Values in words."""

import pytest

from graphchaos.history import words

LINE = "at {} the clerk noted in the ledger of the northern branch that {} had paid in full"


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ((4, 2, 2), "4, not 2"),
        (("Bo has paid", "Al has paid", "Al has paid"), '"Bo has paid", not "Al has paid"'),
        (
            (LINE.format("9:07", "Bo"), LINE.format("9:01", "Al"), LINE.format("9:02", "Al")),
            '"…that Bo had paid in full", not "…that Al had paid in full"',
        ),
    ],
)
def test_long_texts_are_shown_where_they_differ_other_than_by_chance(values, said):
    assert words.contrast(*values) == said
