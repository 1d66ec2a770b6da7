"""Scripted language models: one provider-neutral core, and a module for each wire format."""

from graphchaos_fakes.models.providers import Anthropic, OpenAI

__all__ = ["Anthropic", "OpenAI"]
