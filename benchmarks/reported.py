"""Searches agents that were rebuilt from public bug reports, and their mended twins.

reported.py [NAME...]
"""

import shutil
import sys
import tempfile
from pathlib import Path

from measure import HERE, chaos

REPORTED = HERE / "reported"
# What shows the reported cause: the check that fails, and a word of the trial or the finding.
CAUSES = {
    "cut-arguments": ("no_changed_effects", "cut_stream"),
    "failed-router": ("no_lost_effects", "shop"),
    "handler-again": ("no_duplicate_effects", "pager"),
    "invalid-state": ("completes", "validation error"),
    "mutated-argument": ("no_changed_effects", "lines"),
    "removed-key": ("completes", "deploy"),
    "renamed-class": ("completes", "no attribute 'cents'"),
    "retried-tool": ("no_duplicate_effects", "reset"),
    "stopped-reply": ("stream_matches_state", "cancel"),
    "untracked-send": ("completes", "KeyError"),
}


def older_release(name, folder):
    """`old/` holds only the files that a release changed."""
    file = name.replace("-", "_") + ".py"
    if not (REPORTED / "old" / file).exists():
        return []
    for source in (*REPORTED.glob("*.py"), REPORTED / "old" / file):
        shutil.copy(source, folder)
    return ["--from", f"{Path(folder, file)}:graph"]


def shows(results, check, word):
    return any(
        finding["check"] == check and word in f"{trial['label']} {finding['message']}"
        for trial in results["trials"]
        for finding in trial["findings"]
    )


def describe(results):
    for exploration in results["explorations"]:
        yield from (cause["summary"] for cause in exploration["causes"])
    yield from results["problems"]
    yield from {reason["message"] for trial in results["trials"] for reason in trial["reasons"]}


def main(names):
    found = clean = 0
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            flags = older_release(name, folder)
            bug, twin = (
                chaos("explore", REPORTED / f"{each}.yaml", *flags).results
                for each in (name, f"{name}-fixed")
            )
        is_found = shows(bug, *CAUSES[name])
        found, clean = found + is_found, clean + (twin["verdict"] == "pass")
        print(f"{name}: {'found' if is_found else 'missed'}; its twin: {twin['verdict']}")
        for whose, results in (("bug", bug), ("twin", twin)):
            for line in describe(results):
                print(f"  {whose}: {line}", flush=True)
    print(f"{found} of {len(names)} found, and {clean} of {len(names)} twins pass")


if __name__ == "__main__":
    main(sys.argv[1:] or list(CAUSES))
