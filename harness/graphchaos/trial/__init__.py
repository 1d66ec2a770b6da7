"""Runs one trial and returns its history. Nothing here judges."""
