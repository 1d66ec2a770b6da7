"""Runs an app through its own entry: an ASGI app, a function or a script."""
