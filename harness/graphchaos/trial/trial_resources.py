"""One trial's own ports, folder, databases and variables."""

from __future__ import annotations

import asyncio
import functools
import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from graphchaos.databases.base import Lease
from graphchaos.formats.protocol import SEAL_VARIABLE, AgentServer, Job, ProbeOrder
from graphchaos.gate.front import TlsFront
from graphchaos.gate.http import Listener
from graphchaos.history.events import Doubt
from graphchaos.network.base import ProxyLink
from graphchaos.plugin.probes import Probe
from graphchaos.plugin.services import CHECKPOINTER, HttpService
from graphchaos.plugin.stores import DataFake, Store
from graphchaos.processes import interpreter
from graphchaos.processes.children import Child
from graphchaos.processes.launcher import Most, Recipe
from graphchaos.processes.ports import LOOPBACK, reserve_port
from graphchaos.processes.stock import STAND_IN, Stock
from graphchaos.scenario import project, variables
from graphchaos.scenario.model import SERVERS
from graphchaos.scenario.services import url_variable
from graphchaos.trial import environment, template_plan
from graphchaos.trial.native_traffic import NativeTraffic
from graphchaos.trial.run_resources import RunResources, TrialSpec
from graphchaos.trial.sandbox import Sandbox
from graphchaos.trial.site import Site
from graphchaos.trial.state import TrialState
from graphchaos.trial.stores import opening

_BOOT = str(Path(__file__).parents[1] / "worker/confinement/boot")
_MOST_STRETCH_S = 3.0


class BeginAgain(Exception):
    """The trial must begin again, and will then share less with other trials."""


def _is_anothers(probe: Probe) -> bool:
    return not probe.install.startswith("graphchaos.")


class TrialResources:
    def __init__(
        self, shared: RunResources, spec: TrialSpec, trial: TrialState, stack: AsyncExitStack
    ) -> None:
        self.shared = shared
        self.spec = spec
        self.thread = str(uuid.uuid4())
        self.root = spec.scenario.root or "."
        self.folder = shared.scratch / self.thread
        self.seal_log = self.folder / "seal.jsonl"
        self.passwords: list[str] = []
        self.sandbox: Sandbox | None = None
        self.native: NativeTraffic
        self._trial = trial
        self._stack = stack
        self._scenario = spec.scenario
        self._values = {"thread": self.thread, "tmp": str(self.folder / "tmp")}
        self._own_env: dict[str, str] = {}
        self._recipes: dict[str | None, Recipe] = {}
        self._sites: dict[str, Site] = {}
        self._store_url: str | None = None
        self._saver_lease: Lease | None = None
        self._allow = self._scenario.addresses
        self._aliases: dict[str, int] = {}  # By service.
        self._per_trial: set[str] = set()  # Variables that hold one of this trial's own ports.
        self._stocks: dict[str, Stock] = {}  # By graph.
        self._shared_folders = False

    async def set_up(self, ports: dict[str, int] | None = None) -> None:
        """`ports` are where clients find the services. Default: any free ones."""
        forks = self._scenario.target and self.shared.launcher.forks(self.recipe)
        aliased = bool(forks) and self._scenario.target not in self.shared.aliases.passed
        os.makedirs(self._values["tmp"])
        self._stack.callback(shutil.rmtree, self.folder, ignore_errors=True)
        if self._scenario.confine:
            data = opening.data_paths(self._scenario)
            self.sandbox = await Sandbox.open(
                self.shared, self.spec, self._trial, self.folder, data, self._stack
            )
        for name, service in self._trial.services.items():
            if isinstance(service, HttpService):
                await self._open_service(name, (ports or {}).get(name, 0), aliased=aliased)
            await self._start_service(name)
        await self._open_databases()
        self.native = NativeTraffic(self._trial, self._hosts())
        self._stack.callback(self.native.close)
        self._allow.append(self.native.address)
        stated = [getattr(self._scenario, key) for key in variables.EXPANDED_KEYS]
        if self._scenario.command or any(n == "port" for n, _ in variables.references(stated)):
            self.move_port()  # Now, so that the agent's children know of it too.
        if self.sandbox:
            await self.sandbox.supervise(self._seal(), self._stack)
        (self.folder / "seal.json").write_text(json.dumps(self._seal()))

    def _is_proxied(self, name: str) -> bool:
        """A proxy is dear to make, so a trial with faults has one only where they are aimed."""
        faults = self.spec.faults
        is_a_baseline = not faults and not self.spec.observer
        is_needed = is_a_baseline or any(getattr(f, "service", None) == name for f in faults)
        return is_needed and self.shared.network.takes_link_faults

    async def _link(self, name: str, host: str, port: int, listen: int = 0) -> ProxyLink:
        network = self.shared.network
        if not self._is_proxied(name):
            return ProxyLink(host, port)
        making = asyncio.ensure_future(asyncio.to_thread(network.link, host, port, listen))

        async def close() -> None:
            await asyncio.to_thread((await making).close)

        # Shielded, so that an interrupted run leaves no proxy on a shared server.
        self._stack.push_async_callback(close)
        return await asyncio.shield(making)

    async def _open_service(self, name: str, port: int, *, aliased: bool) -> None:
        gate = self._trial.gates[name]
        tls = functools.partial(
            self.shared.authority.serving, self._scenario.services[name].host_names
        )
        proxied = self._is_proxied(name)
        listener = Listener(gate.receive, gate.reject, tls, 0 if proxied else port)
        self._stack.callback(listener.close)
        self._trial.injector.losses[name].append(listener.drop_connections)
        if self._trial.injector.spares_handshakes(name):
            link: ProxyLink = TlsFront(await self._link(name, LOOPBACK, listener.port), tls, port)
            self._stack.callback(link.close)
        else:
            link = await self._link(name, LOOPBACK, listener.port, port)
        self._trial.links[name] = link
        address = f"{link.host}:{link.port}"
        if aliased:
            alias = self.shared.aliases.port(name, self._needs_true_ports)
            self._aliases[name] = self._stack.enter_context(alias)
            address = f"{LOOPBACK}:{self._aliases[name]}"
            self._allow.append(address)
        url = self._values[f"{name}.url"] = f"http://{address}"
        with gate.asking():
            self._own_env |= (given := gate.fake.environment(url) | {url_variable(name): url})
            self._per_trial |= {key for key in given if address in given[key] and not aliased}

    def _needs_true_ports(self) -> None:
        self.shared.aliases.passed.add(str(self._scenario.target))
        self._trial.sequencer.fail(BeginAgain())

    def stock(self, job: Job) -> tuple[Stock, Most]:
        """The templates for a process, and how much it may find loaded."""
        is_alone = self.spec.debugger or template_plan.needs_its_own_import(job, self.thread)
        is_alone = is_alone or job.entry == "script"  # To import a script is to run it.
        most: Most = "libraries" if is_alone else "agent"
        if job.graph not in self._stocks:
            own = {
                name
                for name, value in self._scenario.env.items()
                for key, _ in variables.references(value)
                if not key.startswith("env.") and key.removesuffix(".url") not in self._aliases
            }
            ports = list(self._aliases.values())
            plan = template_plan.plan(job, self.thread, self._per_trial | own, ports)
            stock = self._stack.enter_context(self.shared.launcher.stock(self.recipe, plan, most))
            self._stocks[job.graph] = stock
            self._shared_folders |= stock.shares_folders
        stock = self._stocks[job.graph]
        if job.shift_s:  # An import reads the calendar too.
            most = "libraries" if is_alone or stock.has_libraries_alone else "nothing"
        return stock, most

    def check_templates(self) -> None:
        """Raises `BeginAgain` if what the trial shared with others has made a difference to it."""
        self.shared.aliases.catch_up()
        failure = self._trial.sequencer.failure
        if failure.done() and isinstance(failure.exception(), BeginAgain):
            raise BeginAgain
        doubts = (event.message for event in self._trial.events if isinstance(event, Doubt))
        if self.sandbox and self.sandbox.lacked_temp_path:
            raise BeginAgain
        if self.sandbox and self._shared_folders and any(STAND_IN in text for text in doubts):
            for stock in self._stocks.values():
                stock.stop_sharing_folders()
            raise BeginAgain

    async def _start_service(self, name: str) -> None:
        places = self.thread, Path(self.root), self.folder / "services" / name
        site = Site(
            name, self._trial, self.shared, self._stack, *places, self.seal_log, self.sandbox
        )
        self._sites[name], service = site, self._trial.services[name]
        with site.gate.asking():
            if isinstance(service, Store):
                await opening.open_store(site, service, self.spec.key)
            else:
                await service.open(site)
        if site.url:
            self._values[f"{name}.url"] = self._own_env[url_variable(name)] = site.url
            if not isinstance(service, Store):  # A path shows by itself whether it is the trial's.
                self._per_trial.add(url_variable(name))
        self._values |= {f"{name}.{part}": value for part, value in site.url_parts.items()}
        self._allow += site.allow
        self.passwords += site.passwords

    async def _open_databases(self) -> None:
        saver, store = self._scenario.checkpointer, self._scenario.store
        if saver in SERVERS:
            self._saver_lease = await self._lease(str(saver))
            self._trial.links[CHECKPOINTER], parts = await self._connect(
                CHECKPOINTER, self._saver_lease
            )
            self._values |= {f"{CHECKPOINTER}.{part}": value for part, value in parts.items()}
            self._own_env["CHECKPOINTER_URL"] = parts["url"]
            self._per_trial.add("CHECKPOINTER_URL")
            if self._is_proxied(CHECKPOINTER):
                link = self._trial.links[CHECKPOINTER]
                self._trial.injector.losses[CHECKPOINTER] += (
                    functools.partial(asyncio.to_thread, step, "restart")
                    for step in (link.cut, link.mend)
                )
        if store == "postgres":
            self._store_url = (await self._connect(store, await self._lease(store)))[1]["url"]

    async def _lease(self, kind: str) -> Lease:
        return await self._stack.enter_async_context(self.shared.databases.lease(kind, self.thread))

    async def checkpointer_was_used(self) -> bool:
        """A graph's saver is on the server by construction. An app may have ignored it."""
        if self._scenario.graph or self._saver_lease is None:
            return True
        kind = str(self._scenario.checkpointer)
        return await self.shared.databases.was_used(kind, self._saver_lease, self.thread)

    async def _connect(self, name: str, lease: Lease) -> tuple[ProxyLink, dict[str, str]]:
        link = await self._link(name, lease.host, lease.port)
        parts = lease.parts(link.host, link.port)
        self._allow.append(f"{link.host}:{link.port}")
        self.passwords.append(parts["password"])
        return link, parts

    @property
    def port(self) -> int:
        if "port" not in self._values:
            self.move_port()
        return int(self._values["port"])

    def move_port(self) -> None:
        port = self._stack.enter_context(reserve_port())
        self._values["port"] = str(port)
        self._allow.append(f"{LOOPBACK}:{port}")

    def _lookup(self, name: str) -> str:
        if name.startswith("env."):
            return os.environ[name.removeprefix("env.")]
        return str(self.port) if name == "port" else self._values[name]

    def expand(self, value: Any) -> Any:
        expanded = variables.expand(value, self._lookup)
        return self.sandbox.moved(expanded) if self.sandbox else expanded

    async def start_command(self, argv: list[str], env: dict[str, str]) -> Child:
        if self.sandbox is None:
            return await self.shared.launcher.command(argv, env, self.root)
        limits, env = self.sandbox.limits, self.sandbox.variables(env)
        return await self.shared.launcher.command(argv, env, limits.workplace, limits)

    @property
    def service_variables(self) -> dict[str, str]:
        return self._own_env

    @property
    def env(self) -> dict[str, str]:
        trust = environment.scenario_variables(self._scenario, self.shared.authority_file)
        env = (
            self._command_basics() if self._scenario.command else dict(self.recipe.basics)
        ) | trust
        return env | self._own_env | dict(self.expand(self._scenario.env))

    def _command_basics(self) -> dict[str, str]:
        python = interpreter.guest(self._scenario.python)
        env = environment.basics(python) | {"PORT": str(self.port)}
        if python is None:  # So that `uvicorn` and `python` are those installed beside graphchaos.
            programs = os.path.dirname(sys.executable), env.get("PATH", os.defpath)
            env["PATH"] = os.pathsep.join(programs)
        return env

    @property
    def seal_variables(self) -> dict[str, str]:
        """These seal any Python that the agent starts."""
        own = project.import_path(Path(self.root)) if self._scenario.command else []
        path = os.pathsep.join(filter(None, (_BOOT, *own, self.env.get("PYTHONPATH"))))
        return {"PYTHONPATH": path, SEAL_VARIABLE: str(self.folder / "seal.json")}

    @property
    def _older_graph(self) -> str | None:
        """What the next process loads, if that is not the scenario's graph."""
        waiting = (state.fault.starts_on for state in self._trial.injector.unspent())
        return next(filter(None, waiting), self.spec.older_graph)

    @property
    def recipe(self) -> Recipe:
        if (older := self._older_graph) not in self._recipes:
            scenario = (
                self._scenario.model_copy(update={"graph": older}) if older else self._scenario
            )
            self._recipes[older] = environment.recipe(scenario, self.shared.authority_file)
        return self._recipes[older]

    @property
    def _import_path(self) -> list[str]:
        """An older graph in another checkout imports that checkout's modules."""
        root, older = Path(self.root), self._older_graph
        roots = [project.default_root(older, root), root] if older else [root]
        return list(dict.fromkeys(path for each in roots for path in project.import_path(each)))

    def _hosts(self) -> dict[str, str]:
        services = self._scenario.services
        # Stated hosts come first, so that they win over another service's defaults.
        ordered = sorted(services, key=lambda name: getattr(services[name], "hosts", None) is None)
        hosts = {f"{LOOPBACK}:{port}": name for name, port in self._aliases.items()}
        for name in ordered:
            for host in services[name].host_names:
                hosts.setdefault(host, name)
        return hosts

    def _seal(self) -> dict[str, Any]:
        services, hosts = self._scenario.services, self._hosts()
        ports = {name: link.port for name, link in self._trial.links.items() if name in services}
        pem = self.shared.authority.pem
        seal = {"services": ports, "hosts": hosts, "allow": self._allow, "authority": pem}
        limits = self.sandbox and vars(self.sandbox.limits) | {"filter": ""}
        return seal | {
            "proxy": self.native.variables,
            "log": str(self.seal_log),
            "confines": limits,
        }

    def _probes(self) -> Iterator[ProbeOrder]:
        if self.spec.debugger:
            yield ProbeOrder("debugger", *self.spec.debugger.probe)
        elif self.spec.traced:
            yield ProbeOrder("tracer", "graphchaos.worker.probes.catchers:install", None)
        if self.spec.observer:
            yield ProbeOrder("search for a scenario", *self.spec.observer.probe, before_import=True)
        # Stores first: another probe may import the agent, which may open its data at once.
        services, gates = self._trial.services, self._trial.gates
        for name in sorted(services, key=lambda name: not isinstance(gates[name].fake, DataFake)):
            service = services[name]
            with self._trial.asking(owner := f"service kind {service.kind}"):
                site = self._sites.get(name)
                if probe := (site and site.probe) or service.probe():
                    # One that follows a relay is given its port, and can come after the import.
                    ahead = isinstance(service, Store) or not (site and site.probe)
                    ahead &= name in self._scenario.services or isinstance(service, Store)
                    promised = _is_anothers(probe)
                    yield ProbeOrder(owner, *probe, name, ahead=ahead, before_import=promised)
        for state in self._trial.injector.unspent():
            with self._trial.asking(owner := f"fault {state.fault.type}"):
                if probe := state.fault.probe():
                    promised = _is_anothers(probe)
                    yield ProbeOrder(owner, *probe, fault=state.index, before_import=promised)

    def calendar_s(self, process: int) -> float:
        return self.spec.restart_later_s if process > 1 else 0.0

    def job(self, process: int, askers: dict[str, str]) -> Job:
        scenario, trial, manifest = self._scenario, self._trial, self._scenario.manifest
        config = self.expand(scenario.config)
        config["configurable"] = (config.get("configurable") or {}) | {"thread_id": self.thread}
        is_second = self.spec.repeat and not self.spec.shift_s
        job = Job(
            process=process,
            origin=trial.sequencer.origin,
            offset=trial.sequencer.offset,
            shift_s=self.spec.shift_s + self.calendar_s(process),
            fast=self.recipe.fast,
            env=self.env | self.seal_variables,
            seal=self._seal(),
            root=self.root,
            import_path=self._import_path,
            graph=self.recipe.graph,
            invoke=scenario.invoke,
            durability=self.spec.durability,
            config=config,
            context=self.expand(scenario.context),
            checkpointer=scenario.checkpointer,
            checkpointer_url=self._values.get(f"{CHECKPOINTER}.url"),
            store=scenario.store,
            store_url=self._store_url,
            scratch=str(self.folder),
            answers=scenario.answers,
            answer_script=[entry.model_dump() for entry in scenario.answer_script],
            stream=scenario.stream,
            askers=askers,
            breakers=scenario.observe.breakers,
            errors=scenario.observe.errors,
            probes=list(self._probes()),
            watched=trial.injector.watched(),
            directed=trial.sequencer.schedule is not None,
            lazy_writes=trial.injector.needs_lazy_writes(),
            entry=scenario.entry_kind,
            server=AgentServer(project.store_index(manifest)) if manifest else None,
            stretch_s=min(scenario.timeout / 10, _MOST_STRETCH_S) if is_second else 0.0,
            survey=not self.spec.faults and not self.spec.repeat,
        )
        return self.sandbox.confined(job) if self.sandbox else job
