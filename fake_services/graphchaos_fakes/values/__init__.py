"""Plausible values for a JSON Schema. The same seed and variant give the same value."""

from graphchaos_fakes.values.draw import Draw
from graphchaos_fakes.values.known import KnownValues
from graphchaos_fakes.values.walker import improvise, value_for

__all__ = ["Draw", "KnownValues", "improvise", "value_for"]
