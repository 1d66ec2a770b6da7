"""Scenarios: their schema, and reading them from files."""

from graphchaos.scenario.load import build_scenario, find_scenarios, load_scenario
from graphchaos.scenario.model import Scenario

__all__ = ["Scenario", "build_scenario", "find_scenarios", "load_scenario"]
