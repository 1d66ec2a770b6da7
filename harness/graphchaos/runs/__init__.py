"""Runs: planning trials, judging them together, and the folder that holds the results."""
