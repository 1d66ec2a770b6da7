"""Checks that inferring changes no result: the default search against one that runs every kill.

agreement.py [--warm] PATH... [-- FLAG...]

Each PATH is a scenario or a folder of them, and each FLAG goes to both searches. The reference is
`--exhaustive --isolation spawn`. With `--warm` it is `--exhaustive` alone, which is much faster.
"""

import sys
from pathlib import Path

from measure import chaos

SAME = ("verdict", "outcome", "effects", "duplicates", "lost", "requests", "node_runs", "redone")


def summary(trial):
    causes = sorted(f"{f['check']} {f['service']} {f['node']}" for f in trial["findings"])
    return {name: trial[name] for name in SAME} | {"findings": causes}


def differences(ours, reference):
    mine, theirs = ({t["id"]: t for t in run.results["trials"]} for run in (ours, reference))
    if ours.code != reference.code:
        yield f"exit {ours.code}, not {reference.code}"
    for id, trial in (theirs | mine).items():
        where = f"{trial['durability']}: {trial['label']}"
        if id not in mine or id not in theirs:
            yield f"{where}: only one search has it"
            continue
        how = f"inferred from {mine[trial['same_as']]['label']}" if trial["same_as"] else "run"
        found, right = summary(trial), summary(theirs[id])
        for name in (name for name in found if found[name] != right[name]):
            yield f"{where} ({how}): {name} is {found[name]}, not {right[name]}"


def scenarios(paths):
    for path in map(Path, paths):
        found = sorted(path.glob("[!_]*.yaml")) if path.is_dir() else [path]
        yield from found


def main(arguments):
    split = arguments.index("--") if "--" in arguments else len(arguments)
    paths, flags = [each for each in arguments[:split] if each != "--warm"], arguments[split + 1 :]
    cold = [] if "--warm" in arguments else ["--isolation=spawn"]
    compared = inferred = wrong = 0
    for file in scenarios(paths):
        ours = chaos("explore", file, *flags)
        trials = ours.results["trials"]
        count = sum(bool(trial["same_as"]) for trial in trials)
        # With nothing inferred, a warm reference would be the same search again.
        reference = chaos("explore", file, *flags, "--exhaustive", *cold) if count or cold else ours
        found = list(differences(ours, reference))
        bugs = "; ".join(brief["title"] for brief in ours.results["briefs"]) or f"exit {ours.code}"
        print(f"{file}: {len(trials)} trials, {count} inferred, {len(found)} differences ({bugs})")
        print("".join(f"  {line}\n" for line in found), end="", flush=True)
        compared, inferred, wrong = compared + len(trials), inferred + count, wrong + len(found)
    print(f"In all: {compared} trials, {inferred} inferred, {wrong} differences")
    return bool(wrong) or not compared


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
