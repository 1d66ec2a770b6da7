"""Language models: one provider-neutral core, and a module for each wire format."""

from graphchaos_fakes.models.providers import (
    Anthropic,
    Azure,
    Bedrock,
    Gemini,
    Ollama,
    OpenAI,
    Vertex,
)

__all__ = ["Anthropic", "Azure", "Bedrock", "Gemini", "Ollama", "OpenAI", "Vertex"]
