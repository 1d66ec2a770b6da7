from graphchaos_fakes.resources.store import ResourceStore

__all__ = ["ResourceStore"]
