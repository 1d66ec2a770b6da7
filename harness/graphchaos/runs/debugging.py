"""`--show-output` and `--pdb`: lets the user watch the agent, or stop it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from graphchaos.history.events import ProcessEnded
from graphchaos.history.redact import Redactor, without_digests
from graphchaos.runs.engine import Recorder
from graphchaos.runs.options import Options
from graphchaos.scenario import Scenario
from graphchaos.trial.debugger import Debugger
from graphchaos.trial.debugger import Screen as Screen
from graphchaos.trial.run_resources import TrialSpec
from graphchaos.trial.runner import Recording

_NO_DEADLINE_S = 365 * 24 * 3600.0


class _Unattended:
    def show(self, text: str) -> None:
        pass

    async def read_line(self) -> str:
        return ""


def watched(
    recorder: Recorder, options: Options, screen: Screen, redactor: Callable[[Scenario], Redactor]
) -> Recorder:
    def title(spec: TrialSpec) -> str:
        faults = "; ".join(fault.label() for fault in spec.faults) or "no faults"
        where = f"{spec.scenario.name} under {spec.durability}"
        return f"{where}: {redactor(spec.scenario).text(faults)}"

    async def debugged(spec: TrialSpec) -> Recording:
        # A repeat only does again what the user has seen.
        watcher = _Unattended() if spec.repeat or spec.traced else screen
        debugger = Debugger(watcher, title(spec), redactor(spec.scenario))
        patient = spec.scenario.model_copy(update={"timeout": _NO_DEADLINE_S})
        return await recorder.record(replace(spec, scenario=patient, debugger=debugger))

    async def shown(spec: TrialSpec) -> Recording:
        # Afterwards, and not as it comes: only a whole history shows which values are secrets.
        recording = await recorder.record(spec)
        for ended in () if spec.repeat or spec.traced else recording.history.of(ProcessEnded):
            if output := without_digests(ended.output).rstrip():
                how = "" if ended.cause == "stopped" else f", {ended.cause}"
                screen.show(f"── {title(spec)}; process {ended.process}{how}\n{output}\n")
        return recording

    if options.pdb or options.show_output:
        return replace(recorder, record=debugged if options.pdb else shown)
    return recorder
