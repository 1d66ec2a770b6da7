"""`chaos verify`."""

from __future__ import annotations

import dataclasses
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from graphchaos.cli import conducting
from graphchaos.cli.options import AsJson, Jobs, Network, Out, Python, Verbose, options_from
from graphchaos.common.errors import UsageError

if TYPE_CHECKING:
    from graphchaos.formats.results import Run, ScenarioRecord
    from graphchaos.runs.session import RunProgress
    from graphchaos.scenario import Scenario


def verify(
    run: Annotated[
        Path | None,
        Argument(metavar="[RUN]", help="A run folder. Default: the last run in chaos-runs."),
    ] = None,
    out: Out = None,
    jobs: Jobs = None,
    network: Network = "auto",
    python: Python = None,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Try a run's findings again on today's code: each is fixed, still failing or hidden."""
    from graphchaos.runs.folder import read_run, results_file
    from graphchaos.search import verify as verifying

    options, began = options_from(locals()), time.monotonic()
    folder = results_file(run or _last_run()).parent
    if out and out.resolve() == folder.resolve():
        raise UsageError(f"--out {out}: that is the run to verify")
    earlier = read_run(folder)
    if not (bugs := verifying.bugs_of(earlier, folder)):
        raise UsageError(f"{folder} has no finding, so there is nothing to verify")
    names = {bug.trial.scenario for bug in bugs}
    records = [record for record in earlier.scenarios if record.name in names]
    scenarios = [_as_it_is_today(record, folder) for record in records]

    async def start(progress: RunProgress) -> tuple[Run, Path]:
        from graphchaos.onboarding.targets import find_targets
        from graphchaos.onboarding.unscripted import working_out

        try:
            return await verifying.verify(earlier, bugs, scenarios, options, progress)
        except verifying.NeedsAnotherWorld:
            conducting.say("The agent needs something new, so its scenario is worked out again")
        named = dict.fromkeys(str(scenario.target) for scenario in scenarios)
        targets = find_targets(named, str(options.python or scenarios[0].python or "") or None)
        async with working_out(targets, options, conducting.say, began) as worked_out:
            if not worked_out.scenarios:
                raise UsageError("\n".join(worked_out.problems(folder)))
            return await verifying.verify(earlier, bugs, worked_out, options, progress)

    with conducting.output(verbose=verbose, as_json=as_json) as output:
        conducting.conduct(start, options, output)


def _last_run() -> Path:
    """A run of `verify` has only some of the findings, so it is passed over."""
    from graphchaos.runs.folder import RESULTS, read_run

    saved = sorted(Path("chaos-runs").glob(f"*/{RESULTS}"), key=lambda file: file.stat().st_mtime)
    for file in reversed(saved):
        run = read_run(file)
        is_a_replay = any(Path(each.file or "").parent.name == "failures" for each in run.scenarios)
        if run.command != "verify" and not (is_a_replay and file != saved[0]):
            return file
    raise UsageError("chaos-runs has no run to verify. Run `chaos explore`, or name a run folder.")


def _as_it_is_today(record: ScenarioRecord, folder: Path) -> Scenario:
    """A scenario that was worked out takes the checks of today's chaos.yaml."""
    from graphchaos.runs.folder import SCENARIOS
    from graphchaos.scenario import load_scenario
    from graphchaos.scenario.load import read_project_file

    file = folder / SCENARIOS / f"{record.name}.yaml" if record.worked_out_for else record.file
    if file is None:
        raise UsageError(f"{folder}: {record.name} came from no file, so it cannot be run again")
    scenario = load_scenario(file)
    if not record.worked_out_for:
        return scenario.model_copy(update={"seed": record.seed, "clock": record.clock})
    stated = read_project_file(Path(str(scenario.root)))[1]
    expect = dataclasses.replace(
        scenario.expect, stated=scenario.expect.stated | stated.expect.stated
    )
    known = scenario.known_failures | stated.known_failures
    today = {"expect": expect, "known_failures": known, "assume": scenario.assume | stated.assume}
    return scenario.model_copy(update=today)
