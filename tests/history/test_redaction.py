import copy
import json
import pickle
import random
from urllib.parse import quote_plus

import pytest

from graphchaos.formats import limits
from graphchaos.history import events
from graphchaos.history.excerpts import excerpt
from graphchaos.history.log import History
from graphchaos.history.redact import REDACTED, Redactor, is_redacted, without_digests

KEY = b"the run's key"
S = "HUSH-4711-x"
NESTED = {"a": {"secret": {"value": [S]}}}
LEAKS = [
    f"refused, password: {S}",
    f"the password is {S}.",
    "the password is hush",
    "password: correct horse HUSH staple",
    "POST https://api.example.org/bot52:AAHUSHdq7TcvCH1vGWJx9feofSAs0K5PALD/sendMessage",
    "https://hooks.example.org/services/T01/B02/x7HUSHk2Lm9Qp4Rs8Tv1Wz3Y failed",
    f"login(user=ann, password={S})",
    "password=HUSH,HUSH&HUSH",
    f"Invalid token '{S}'",
    f"db_pass = '{S}'",
    f"SHOP_KEY={S}",
    f"psql --password {S} -h db",
    repr(["psql", "--password", S]),
    json.dumps({"pwd": S}),
    json.dumps({"userPwd": f'a"{S} HUSH'}),
    json.dumps({"api_keys": ["HUSH", S]}),
    json.dumps({"passcode": 4711}),
    json.dumps({"name": "password", "value": S}),
    json.dumps(NESTED),
    json.dumps(NESTED, indent=2),
    json.dumps(json.dumps(NESTED)),
    json.dumps(json.dumps(json.dumps({"token": f'"\\{S}'}))),
    json.dumps("first\npwd: HUSH1"),
    json.dumps({"tokens": ["HUSH", S]})[:-4],
    json.dumps({"password": f"two {S}"})[:-4],
    repr({"password": b"it's HUSH"}),
    repr([(b"x-api-key", b"HUSH")]),
    f"User(name='ann', credentials=Login(user='HUSH', word='{S}'))",
    f"secret[value]={S}&a=1",
    "user%5Bpwd%5D=HUSH&a=1",
    f"secret%5B0%5D%5Bvalue%5D={S}",
    "payload=" + quote_plus(json.dumps({"password": S})),
    f'--b\r\nContent-Disposition: form-data; name="pass"\r\n\r\n{S} HUSH\r\n--b--',
    repr(b'name="token"; filename="t"\r\nContent-Type: text/plain\r\n\r\nHUSH\r\n--b--'),
    f'<w:Password Type="text">{S}</w:Password>',
    f"<secrets>\n <item>HUSH</item><item><![CDATA[<{S}]]></item></secrets>",
    f"<login><password>{S}",
    f'<field name="password">{S}</field>',
    f'<login password="{S} HUSH"/>',
    f"passwords:\n  - HUSH\n  - {S}\nnext: 1",
    f"Authorization: Token {S}",
    f"Cookie: a=HUSH; b={S}",
    f"İİİİ password: {S}",
    f"redis://:HUSH@{S}@cache.localhost",
    "-----BEGIN RSA PRIVATE KEY-----\nHUSHabc+/\nHUSH==\n-----END RSA PRIVATE KEY-----",
    json.dumps("-----BEGIN PRIVATE KEY-----\nHUSHabc+/\nHUSH")[:-1],
    "got eyJhbGciOiJIUzI1NiJ9.eyJHUSHiOiIxIn0.HUSH_abc",
    "AKIA" + "HUSH" * 4,
    "AIza" + "HUSH" * 8,
    "github_pat_" + "HUSH" * 6,
]
ORDINARY = [
    '{"max_tokens": 4096, "usage": {"input_tokens": 120000, "total_tokens": 120400}}',
    "max_tokens=4096, tokens: 1,200, cost_per_token=0.00002",
    "{'tokens': {'input': 1200, 'output': 300}, 'token_usage': {'prompt_tokens': 1200}}",
    '{"password": {"type": "string", "title": "Password"}, "required": ["password", "username"]}',
    '{"key": "customer-17", "idempotency_key": "order-1234", "bypass": "the-cache", "pass": true}',
    "The password is incorrect. The token is fresh. Password: required. Basic arithmetic.",
    "kill at=node:token:start; kill at=secrets:applied; kill at=checkpoint:token:1:after",
    "usage: login <token> [more]",
    "https://example.org/blog/2026-01-05-how-to-retry-a-payment-safely/index.html",
    "https://example.org/orders/0b9e6c1e-5a53-4c1f-9d57-3f1c2a7e8b40",
    "a task-description and risk-assessment, PWD=/home/ann/project",
    '  File "a.py", line 3, in f\n    post(token=session_id, api_key=os.getenv("NAME"))\nKeyError',
]


def turn(state):
    return [events.TurnEnded(state=copy.deepcopy(state))]


def hide(state, secrets=(), key=KEY):
    history = turn(state)
    hidden = Redactor(secrets, key).history(history)
    return history[0].state, hidden


@pytest.mark.parametrize("text", LEAKS)
def test_a_secret_in_text_is_hidden_once_and_can_be_revealed(text):
    shown, hidden = hide(text)
    assert "hush" not in shown.lower() and "4711" not in without_digests(shown)
    assert hidden.reveal(shown) == text
    assert hide(shown)[0] == shown
    assert Redactor().text(text) == without_digests(shown)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_and_counts_stay_readable(text):
    assert Redactor().text(text) == text
    if text.startswith('{"'):
        assert Redactor().data(json.loads(text)) == json.loads(text)


def test_data_of_any_shape_is_hidden_and_comes_back_with_its_types():
    state = {
        "token": ["HUSH", {"deep": ["HUSH2"]}],
        "pwd": 47114711,
        "secrets": {"a": 4711.5, "b": "4711.5"},
        "fields": [{"name": "password", "value": "HUSH3"}],
        "headers": {"X-Auth": S},
        "elsewhere": {S: [47114711, f"<{S}>", "n=47114711"]},
    }
    shown, hidden = hide(state)
    assert "HUSH" not in json.dumps(shown) and "4711" not in without_digests(json.dumps(shown))
    hidden = pickle.loads(pickle.dumps(hidden))
    assert json.dumps(hidden.reveal(shown)) == json.dumps(state)
    assert hidden.reveal(turn(shown)[0]) == turn(state)[0]
    assert repr(hidden) == "Hidden()"


@pytest.mark.parametrize("secret", ["hunter2", 'HUSH "é" /&<x>'])
@pytest.mark.parametrize("others", [0, 200])
def test_a_secret_seen_late_is_hidden_earlier_in_each_encoding(secret, others):
    forms = [secret, quote_plus(secret), json.dumps(json.dumps(secret))[3:-3], repr(secret)[1:-1]]
    body = json.dumps({"password": secret})
    history = [
        events.ProcessEnded(code=0, cause="stopped", output=" | ".join(forms)),
        events.Response(request=1, status=200, body=body),
        *turn({"api_keys": [f"another-{n}" for n in range(others)]}),
    ]
    Redactor().history(history)
    assert history[0].output == " | ".join([REDACTED] * 4)


def test_markers_compare_as_their_secrets_do_within_a_run_only():
    one, two = hide({"token": "abc"})[0], hide({"token": "abd"})[0]
    assert one == hide({"token": "abc"})[0] != two
    assert one != hide({"token": "abc"}, key=b"another run")[0]
    assert is_redacted(one["token"]) and is_redacted(REDACTED) and not is_redacted("redacted")
    assert hide({"token": "abc"}, key=b"")[0] == {"token": REDACTED}


def test_given_secrets_are_never_kept_even_inside_another():
    state = {"token": f"a-{S}-1", "note": S, "pwd": "abc", "passcode": 4711}
    shown, hidden = hide(state, [S, "abc", "4711"])
    assert hidden.reveal(shown) == shown | {"token": f"a-{shown['note']}-1"}
    assert b"HUSH" not in pickle.dumps(hidden)


def test_a_requests_digests_are_keyed_once():
    def digests(key, times=1):
        sent = events.Request(id=1, service="s", method="GET", path="/", fingerprint="a1", key="b2")
        for _ in range(times):
            Redactor(key=key).history([sent])
        return {sent.fingerprint, sent.key}

    assert digests(KEY) == digests(KEY, times=2)
    assert len(digests(KEY) | digests(b"other") | {"a1", "b2"}) == 6


@pytest.mark.parametrize("lead", range(limits.SAVED_BODY_CHARS - 30, limits.SAVED_BODY_CHARS, 7))
def test_a_secret_that_straddles_the_end_of_a_body_is_hidden(lead):
    secret = "HUSH-" + "".join(map(str, range(400)))
    body = "." * lead + secret
    history = [events.Response(request=1, status=200, body=excerpt(body.encode()))]
    history += turn({"token": secret})
    hidden = Redactor(key=KEY).history(history)
    saved = History(history).to_jsonl()
    assert "HU" not in saved
    assert hidden.reveal(history[0].body) == body[: limits.SAVED_BODY_CHARS] + "…"
    Redactor(key=KEY).history(history)
    assert History(history).to_jsonl() == saved


def test_any_mixture_comes_back_exactly_and_is_redacted_once():
    chance = random.Random(1)
    for _ in range(300):
        text = "\n".join(chance.sample(LEAKS + ORDINARY, 4))
        text = text[: chance.randrange(len(text))]
        shown, hidden = hide(text)
        assert hidden.reveal(shown) == text
        assert hide(shown)[0] == shown


@pytest.mark.parametrize(
    "unit", ["token", "token=", "token:[", 'token:"\\', "<token>", "\\", "eyJ-", "://a:", "a", " "]
)
def test_a_long_repetitive_text_is_read_in_one_pass(unit):
    """A quadratic search would take minutes."""
    text = "<token>" + unit * (200_000 // len(unit)) + f"\n\n@ password: {S}"
    assert S not in Redactor().text(text)
