"""Does `explore` blame a sound agent? Run on the zoo's twins and the shipped agents.

A twin mends one bug and may have others. This lists each cause, for a person to judge.

twins.py [NAME...]   default: all
"""

import sys
import tempfile
from collections import Counter

from measure import REPO, chaos, write_scenario

from graphchaos import load_scenario
from graphchaos.plugin.registry import registry

SHIPPED = ("kill_during_charge_keyed.yaml", "all_healthy.yaml", "models/hung_tool.yaml")
USUAL = {name for name, strategy in registry().strategies.items() if strategy.default}


def is_usual(trial):
    """Whether it is of a core family."""
    is_plain = all("then" not in f and f.get("service") != "store" for f in trial["faults"])
    return is_plain and {f["type"] for f in trial["faults"]} <= USUAL


def main(trials):
    usual, new, doubts = set(), {}, Counter()
    for trial in trials:
        name = trial["scenario"]
        for finding in trial["findings"]:
            cause = name, finding["check"], finding["service"], finding["node"]
            is_unprompted = registry().checks[finding["check"]].unprompted
            if is_usual(trial) and not is_unprompted:
                usual.add(cause)
            else:
                new.setdefault(cause, f"{trial['label']}: {finding['message']}")
        if trial["verdict"] == "inconclusive":
            doubts[name, trial["reasons"][0][:100]] += 1
    names, failing = {t["scenario"] for t in trials}, {cause[0] for cause in (*usual, *new)}
    print(f"{len(names)} agents, {len(trials)} trials; {len(names - failing)} have no finding")
    for cause in sorted(usual, key=str):
        print("in a core family:", *filter(None, cause))
    for cause in sorted(new.keys() - usual, key=str):
        print(f"only in the others: {cause[0]}, {cause[1]}; {new[cause]}")
    for (name, reason), count in doubts.items():
        print(f"inconclusive: {name}, {count} of: {reason}")


def bare(folder, file):
    """With its own faults and their `expect` set aside, and a caller that resumes what raised."""
    scenario = load_scenario(file)
    keys = {"faults": [], "known_failures": {}, "durability": scenario.modes[0], "clock": "fast"}
    is_off = [name for name in scenario.expect.stated if not registry().checks[name].unprompted]
    keys |= {"expect": dict.fromkeys(is_off, False), "on_error": "retry"}
    return write_scenario(folder, file.stem, extends=str(file), **keys)


if __name__ == "__main__":
    twins = sorted((REPO / "scenarios/zoo").glob("*-fixed.yaml"))
    files = [*twins, *(REPO / "scenarios" / name for name in SHIPPED)]
    files = [file for file in files if file.stem in (sys.argv[1:] or [file.stem])]
    with tempfile.TemporaryDirectory() as scratch:
        # Some twins differ only in the faults that are set aside here.
        agents = {
            repr((s.graph, s.turns, s.services, s.answers, s.modes[0])): s.file
            for s in map(load_scenario, files)
        }
        found = chaos("explore", *(bare(scratch, file) for file in agents.values()))
    main(found.results["trials"])
