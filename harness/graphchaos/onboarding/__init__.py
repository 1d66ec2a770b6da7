"""`chaos init` and `chaos doctor`: from a project and a machine to a first scenario."""
