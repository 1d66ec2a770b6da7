"""Public services whose fakes need no settings of their own."""

from __future__ import annotations

from typing import ClassVar, Literal

import graphchaos_fakes as fakes
from graphchaos.plugin.services import HttpService, Identity


class KnownService(HttpService):
    fake_class: ClassVar[type[fakes.Fake]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.real_hosts = cls.fake_class.hosts if hasattr(cls, "fake_class") else ()

    def fake(self, seed: int) -> fakes.Fake:
        return self.fake_class(fakes.Setup(seed))


class WikipediaService(KnownService):
    """Wikipedia's search and pages. It has no effects."""

    kind: Literal["wikipedia"]
    fake_class = fakes.Wikipedia


class ArxivService(KnownService):
    """The arXiv query API. It has no effects."""

    kind: Literal["arxiv"]
    fake_class = fakes.Arxiv


class NewsService(KnownService):
    """NewsAPI. It has no effects."""

    kind: Literal["news"]
    fake_class = fakes.News


class TavilyService(KnownService):
    """Tavily's `/search`, `/extract`, `/crawl` and `/map`. It has no effects."""

    kind: Literal["tavily"]
    fake_class = fakes.Tavily


class PaymentsService(KnownService):
    """Stripe v1. Each write is an effect.

    By default its identity is the operation, amount, currency, customer, and the payment acted on.
    """

    kind: Literal["payments"]
    identity: Identity = []
    fake_class = fakes.Payments
    key_lifetime_s = fakes.Payments.key_lifetime_s


class MailService(KnownService):
    """SendGrid. Each accepted mail is an effect.

    By default its identity is the recipients (to, cc and bcc) and the subject.
    """

    kind: Literal["mail"]
    identity: Identity = []
    fake_class = fakes.Mail
    advice = (
        "This service takes no idempotency key, so record the effect before sending it (at most "
        "once), or accept that a failure can repeat it."
    )
