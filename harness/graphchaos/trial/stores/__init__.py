"""Reads what the agent wrote in its copy, and turns that into effects."""
