"""The providers of language models."""

from __future__ import annotations

import fnmatch
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, NonNegativeInt, model_validator

import graphchaos_fakes as fakes
from graphchaos.formats.values import Invalid, Many, Positive
from graphchaos.plugin.probes import Probe
from graphchaos.services.http import Upstream, checked
from graphchaos.services.known import KnownService
from graphchaos_fakes.models.window import is_overflow
from graphchaos_fakes.settings import Price, ScriptedReply

_PER = 1_000_000


def _variant(value: object) -> object:
    if not isinstance(value, int) or value < 0:
        raise Invalid("Write true, false, or a variant: a whole number from 0.")
    return value


class ModelService(KnownService):
    upstream: Upstream = None
    script: Many[Annotated[ScriptedReply, checked(ScriptedReply)]] = Field(
        [], description="The model's replies."
    )
    prices: dict[str, Annotated[Price, checked(Price)]] = Field(
        {}, description="Money per million tokens, by model name or glob."
    )
    improvise: Annotated[bool | NonNegativeInt, BeforeValidator(_variant)] = Field(
        False, description="Make up what `script` does not say. A number picks a variant."
    )
    knows: dict[str, JsonValue] = Field(
        {},
        description="Data to improvise arguments from, such as `{orders: [{id: 7}]}`. `sql` lists "
        "statements for a tool that runs them.",
    )
    avoids: Many[str] = Field([], description="Tools that it never calls when it improvises.")
    says: Many[str] = Field(
        [], description="Texts to end an improvised answer with, if its prompt mentions them."
    )
    context_window: Positive | None = Field(
        None, description="The most tokens in a request. A longer one gets the provider's 400."
    )

    is_model = True

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.upstream and self.improvise is not False:
            raise Invalid("A model with an `upstream` does not improvise. Remove one.", "improvise")
        return self

    def fake(self, seed: int) -> fakes.Fake:
        variant = (
            None if self.improvise is False else 0 if self.improvise is True else self.improvise
        )
        setup = fakes.Setup(
            seed,
            script=self.script,
            upstream=bool(self.upstream),
            improvise=variant,
            knows=self.knows,
            avoids=self.avoids,
            says=self.says,
            context_window=self.context_window,
        )
        return self.fake_class(setup)

    def advice_on_refusal(self, body: str) -> str:
        fix = (
            "The request outgrew the context window, and the thread keeps what made it so. Clip "
            "each tool's result, and trim or summarise the history before a model call."
        )
        return fix if is_overflow(body) else ""

    def probe(self) -> Probe:
        return Probe("graphchaos.worker.probes.model_clients:install", bool(self.upstream))

    def cost(self, model: str, input_tokens: int, output_tokens: int) -> float | None:
        globs = (price for glob, price in self.prices.items() if fnmatch.fnmatchcase(model, glob))
        price = self.prices.get(model) or next(globs, None)
        return (input_tokens * price.input + output_tokens * price.output) / _PER if price else None


class OpenAIService(ModelService):
    """OpenAI's chat completions, Responses, conversations and embeddings, also at Azure's paths."""

    kind: Literal["openai"]
    fake_class = fakes.OpenAI


class AzureService(ModelService):
    """The same as `openai`, with a deployment as the model.

    It sets `AZURE_OPENAI_ENDPOINT`. Add a gateway's own name to `hosts`.
    """

    kind: Literal["azure"]
    fake_class = fakes.Azure


class GeminiService(ModelService):
    """Gemini's content generation, token counts, embeddings and chat completions.

    gRPC clients, such as `langchain-google-genai` before version 4, are not served.
    """

    kind: Literal["gemini"]
    fake_class = fakes.Gemini


class VertexService(ModelService):
    """The same as `gemini`, at Vertex AI's paths. Google's default credentials are made up."""

    kind: Literal["vertex"]
    fake_class = fakes.Vertex


class OllamaService(ModelService):
    """Ollama's chat and embeddings, and its chat completions."""

    kind: Literal["ollama"]
    fake_class = fakes.Ollama


class BedrockService(ModelService):
    """Bedrock's Converse API, whole or streamed. `InvokeModel` is not served."""

    kind: Literal["bedrock"]
    fake_class = fakes.Bedrock


class AnthropicService(ModelService):
    """Anthropic's Messages API."""

    kind: Literal["anthropic"]
    fake_class = fakes.Anthropic
