"""The history: everything that happened in a trial, and all that checks and reports read."""
