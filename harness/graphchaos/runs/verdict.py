"""The rules that take more than one trial to apply, and the verdict of a whole run."""

from __future__ import annotations

from collections import defaultdict

from graphchaos.formats.results import Finding, Run, ScenarioRecord, Trial, Unreached, Verdict


def is_decided(trial: Trial) -> bool:
    """It passed or failed, or it will do one of those once its questions are answered."""
    return trial.verdict in ("pass", "fail") or bool(trial.questions and not trial.doubts)


def conclude(run: Run) -> None:
    """Can be applied again, as it is when runs are merged."""
    by_scenario: dict[str, list[Trial]] = defaultdict(list)
    agents = {scenario.name: scenario.worked_out_for for scenario in run.scenarios}
    for trial in run.trials:
        by_scenario[trial.scenario].append(trial)
        agent = agents.get(trial.scenario) or trial.scenario
        run.warnings += [f"{agent}: {warning}" for warning in trial.warnings]
    # A shard of a search has only some of each mode's trials.
    has_all_trials = run.complete and not (run.shard and run.command == "explore")
    has_all_trials &= run.command != "verify"
    for scenario in run.scenarios:
        trials = by_scenario[scenario.name] if has_all_trials else []
        # Another shard may have the mode in which the rest is reached.
        has_all_modes = not run.shard or set(scenario.modes) <= {t.durability for t in trials}
        scenario.unreached = _unreached(scenario, trials) if has_all_modes else None
        if trials:
            _require_calls(run, scenario, trials)
            _require_known_failures(scenario, trials)
    _require_whole_graphs(run)
    run.warnings, run.problems = (list(dict.fromkeys(t)) for t in (run.warnings, run.problems))
    run.verdict = _verdict(run)
    if run.questions is not None:
        asked = (q for t in reversed(run.trials) if t.verdict != "fail" for q in t.questions)
        run.questions = sorted({q.subject: q for q in asked}.values(), key=lambda q: q.subject)


def _unreached(scenario: ScenarioRecord, trials: list[Trial]) -> Unreached | None:
    """None if the agent never ran."""
    if not any(trial.outcome for trial in trials):
        return None
    called = {name for trial in trials for name, count in trial.requests.items() if count}
    left = Unreached(services=[name for name in scenario.services if name not in called])
    if graph := scenario.graph:
        reached = {name for trial in trials for name in trial.node_runs}
        ran = {name for trial in trials for name, count in trial.node_runs.items() if count}
        for name in graph.all_nodes or graph.nodes:
            # A subgraph that never ran, or that the node cache served, stands for its nodes.
            outer, _, own = name.rpartition("/")
            is_inside = outer in graph.all_nodes and outer not in ran
            if not (name in reached or is_inside or own.startswith("__")):
                left.nodes.append(name)
        used = {name for trial in trials for name in trial.tool_runs}
        left.tools = [name for name in graph.tools if name not in used]
    return left


def _require_whole_graphs(run: Run) -> None:
    """Scenarios that were worked out stand for their graph together, and claim all of it."""
    for graph in dict.fromkeys(filter(None, (each.worked_out_for for each in run.scenarios))):
        lefts = [s.unreached for s in run.scenarios if s.worked_out_for == graph and s.unreached]
        for kind in ("nodes", "tools") if lefts else ():
            names = [
                n for n in getattr(lefts[0], kind) if all(n in getattr(u, kind) for u in lefts)
            ]
            for left in lefts:
                setattr(left, kind, names)
            if names:
                run.problems.append(
                    f"In {graph}, no run reached the {kind if names[1:] else kind[:-1]} "
                    f"{', '.join(names)}. Copy a saved scenario, and give it the `input`, "
                    "`answers` or model `script` that leads there."
                )


def _written(trials: list[Trial], mode: str) -> Trial | None:
    """The trial of the scenario as it is written."""
    written = [trial for trial in trials if trial.durability == mode and not trial.explored]
    return min(written, key=lambda trial: trial.baseline, default=None)


def _require_calls(run: Run, scenario: ScenarioRecord, trials: list[Trial]) -> None:
    """A service that is never called usually means that the agent's calls go elsewhere."""
    if not any(trial.outcome in ("recovered", "degraded") for trial in trials):
        return
    for service in scenario.services:
        if service in scenario.standby or any(trial.requests.get(service) for trial in trials):
            continue
        # A database's reads are no requests, but a fault fires only on a service that is in use.
        if any(f.get("fired") and f.get("service") == service for t in trials for f in t.faults):
            continue
        if (
            scenario.services[service] in ("sqlite", "files")
            and service not in scenario.must_be_called
        ):
            continue  # It is there to be read.
        run.warnings.append(f"{scenario.name}: no trial called {service}.")
        reason = (
            f"no trial called {service}, so its effects were not tested. If it should have none, "
            f"say so: expect: {{effects: {{{service}: 0}}}}"
        )
        for mode in scenario.modes if service in scenario.must_be_called else ():
            if (trial := _written(trials, mode)) and trial.verdict == "pass":
                trial.verdict = "inconclusive"
                trial.reasons = [*trial.reasons, reason]


def _require_known_failures(scenario: ScenarioRecord, trials: list[Trial]) -> None:
    for mode, checks in scenario.known_failures.items():
        in_mode = [trial for trial in trials if trial.durability == mode]
        written = _written(trials, mode)
        if written is None or any(t.verdict in ("inconclusive", "skipped") for t in in_mode):
            continue
        found = [finding for trial in in_mode for finding in trial.findings]
        for check in checks:
            message = f"{check} is a known failure under {mode}, but no trial had it"
            if not any(finding.check == check or finding.message == message for finding in found):
                written.verdict = "fail"
                mended = Finding(
                    check="known_failures",
                    message=message,
                    expected=f"{check} fails",
                    fix="If it is fixed, take it out of known_failures.",
                )
                written.findings = [*written.findings, mended]


def _verdict(run: Run) -> Verdict:
    verdicts = {trial.verdict for trial in run.trials}
    if "fail" in verdicts:
        return "fail"
    if "inconclusive" in verdicts or run.problems or not run.complete:
        return "inconclusive"
    if run.shard:  # Whether anything ran is for the merged run to say.
        return "pass"
    # A baseline that only prepared a skipped trial has tested nothing.
    prepared = {(t.scenario, t.durability) for t in run.trials if t.verdict == "skipped"}
    ran = [t for t in run.trials if not (t.baseline and (t.scenario, t.durability) in prepared)]
    return "pass" if any(trial.verdict == "pass" for trial in ran) else "inconclusive"
