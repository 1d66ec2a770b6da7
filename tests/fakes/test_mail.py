import pytest
from python_http_client import exceptions
from sendgrid import SendGridAPIClient
from sendgrid.helpers.mail import Mail

SANDBOX = {"mail_settings": {"sandbox_mode": {"enable": True}}}


def receipt():
    mail = Mail("shop@example.com", ["Zoe@example.com", "ada@example.com"], "Receipt", "Thanks")
    mail.cc = "books@example.com"
    return mail.get()


@pytest.fixture
def mail(serve):
    return serve("mail")


@pytest.fixture
def client(mail):
    return SendGridAPIClient("any", host=mail.url)


def test_every_accepted_request_sends_a_mail(mail, client):
    first, second = client.send(receipt()), client.send(receipt())
    assert (first.status_code, first.body) == (202, b"")
    assert first.headers["X-Message-Id"] != second.headers["X-Message-Id"]
    recipients = ["ada@example.com", "books@example.com", "zoe@example.com"]
    identity = {"recipients": recipients, "subject": "Receipt"}
    assert [effect.identity for effect in mail.effects] == [identity, identity]


def test_sandbox_mode_sends_nothing(mail, client):
    assert client.send(receipt() | SANDBOX).status_code == 200
    assert not mail.effects


@pytest.mark.parametrize("field", ["from", "personalizations", "subject", "content"])
def test_a_missing_field_is_named(mail, client, field):
    with pytest.raises(exceptions.BadRequestsError) as raised:
        client.send(receipt() | {field: None})
    assert raised.value.to_dict["errors"][0]["field"].startswith(field)
    assert not mail.effects


@pytest.mark.parametrize(
    ("code", "raised"),
    [(429, exceptions.TooManyRequestsError), (503, exceptions.ServiceUnavailableError)],
)
def test_the_client_raises_its_own_errors(mail, client, code, raised):
    mail.fail_with = code
    with pytest.raises(raised) as caught:
        client.send(receipt())
    assert caught.value.to_dict["errors"][0]["message"]
