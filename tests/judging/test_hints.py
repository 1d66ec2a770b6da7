"""Words choose between a failure and a question."""

import pytest

from graphchaos.common import hints


@pytest.mark.parametrize(
    ("path", "guess"),
    [
        ("/issue", "guessed"),
        ("/orders/search", "unsure"),
        ("/classify/issue", "unsure"),
        ("/v1/validate/orders", "unsure"),
        ("/search/save", "guessed"),
        ("/price-list/orders", "guessed"),
        ("/search/v1/orders", "guessed"),
    ],
)
def test_a_post_is_in_doubt_if_its_verb_only_reads(path, guess):
    assert hints.guess_at_route("POST", path) == guess
