"""Starting the agent's processes and our servers, so that none outlives the harness."""
