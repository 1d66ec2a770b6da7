"""Fake services. Each turns a request into a reply, with no I/O of its own."""

from graphchaos_fakes.arxiv import Arxiv
from graphchaos_fakes.base import Effect, Fake, Reply, Request, Setup, Usage
from graphchaos_fakes.bodies import body_holds
from graphchaos_fakes.content import warm_up
from graphchaos_fakes.mail import Mail
from graphchaos_fakes.models import Anthropic, Azure, Bedrock, Gemini, Ollama, OpenAI, Vertex
from graphchaos_fakes.news import News
from graphchaos_fakes.payments import Payments
from graphchaos_fakes.routes import Http
from graphchaos_fakes.tavily import Tavily
from graphchaos_fakes.wikipedia import Wikipedia

__all__ = [
    "Anthropic",
    "Arxiv",
    "Azure",
    "Bedrock",
    "Effect",
    "Fake",
    "Gemini",
    "Http",
    "Mail",
    "News",
    "Ollama",
    "OpenAI",
    "Payments",
    "Reply",
    "Request",
    "Setup",
    "Tavily",
    "Usage",
    "Vertex",
    "Wikipedia",
    "body_holds",
    "warm_up",
]
