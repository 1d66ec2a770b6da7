import bcrypt
import pytest

from support import one_node, states


@pytest.mark.parametrize(("clock", "cost"), [("fast", "04"), ("real", "06")])
def test_a_password_is_hashed_cheaply_and_a_saved_hash_still_fits(lab, clock, cost):
    saved = bcrypt.hashpw(b"old", bcrypt.gensalt(5))
    body = f"""
        new = bcrypt.hashpw(b"new", bcrypt.gensalt(rounds=6))
        tries = (b"new", new), (b"old", {saved!r}), (b"old", new)
        return dict(out=[new.decode().split("$")[2], *(bcrypt.checkpw(*each) for each in tries)])
    """
    judged = lab.one(one_node(lab, body, top="import bcrypt") + f"clock: {clock}")
    assert states(judged)[0]["out"] == [cost, True, True, False]
