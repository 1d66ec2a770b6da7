"""The code that runs in the agent's process: the only place that imports LangGraph or the agent."""
