"""Build hook: puts scenarios/ into the wheel, for `chaos init --examples`."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleExamples(BuildHookInterface):
    def initialize(self, version, build_data):
        # An editable install uses the folder itself, and a copy would shadow the package.
        if version == "editable":
            return
        scenarios = Path(self.root, "scenarios")
        for file in scenarios.rglob("*"):
            if file.is_file() and "__pycache__" not in file.parts:
                target = Path("graphchaos", "examples", file.relative_to(scenarios))
                build_data["force_include"][str(file)] = target.as_posix()
