"""Each module watches one thing that the agent does."""
