"""MediaWiki's action API and REST routes."""

from graphchaos_fakes.wikipedia.service import Wikipedia

__all__ = ["Wikipedia"]
