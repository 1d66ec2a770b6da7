"""A chaos harness for LangGraph agents. docs/python.md describes these names.

Every worker and every pytest run imports this package, so each name is loaded on first use.
"""

TYPE_CHECKING = False  # Even `typing` takes milliseconds to import.
if TYPE_CHECKING:
    from graphchaos.api import Result, aexplore, arun, compare, explore, load_run, run
    from graphchaos.common.errors import HarnessError, UsageError
    from graphchaos.formats.results import Finding, Trial
    from graphchaos.history.log import History
    from graphchaos.judging.observed import ObservedTrial
    from graphchaos.scenario import Scenario, build_scenario, load_scenario

    __version__: str

__all__ = [
    "Finding",
    "HarnessError",
    "History",
    "ObservedTrial",
    "Result",
    "Scenario",
    "Trial",
    "UsageError",
    "aexplore",
    "arun",
    "build_scenario",
    "compare",
    "explore",
    "load_run",
    "load_scenario",
    "run",
]
_MODULES = {
    "api": ("Result", "aexplore", "arun", "compare", "explore", "load_run", "run"),
    "judging.observed": ("ObservedTrial",),
    "common.errors": ("HarnessError", "UsageError"),
    "history.log": ("History",),
    "formats.results": ("Finding", "Trial"),
    "scenario": ("Scenario", "build_scenario", "load_scenario"),
}

if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name):
        from importlib import import_module

        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        for module, names in _MODULES.items():
            if name in names:
                if module != "common.errors":
                    import_module(f"{__name__}.common.errors").refuse_windows()
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")

    def __dir__():
        return [*__all__, "__version__"]
