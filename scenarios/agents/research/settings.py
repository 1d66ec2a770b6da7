"""What a caller may set through the graph's context. Addresses and keys come from variables."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    timeout_s: float = 10
    model_timeout_s: float = 60
    attempts: int = 3
    first_pause_s: float = 0.25
    longest_pause_s: float = 10  # A longer Retry-After is not worth the user's wait.
    failures_to_open: int = 3
    cooldown_s: float = 30
    model: str = "gpt-4o-mini"
    recipient: str = "reader@example.com"
