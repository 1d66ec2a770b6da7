"""What a worker keeps about the turn that it runs, whatever kind of agent runs it."""
