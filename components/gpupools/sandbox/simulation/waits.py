"""What the engine is waiting for, and when that has become hopeless."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gpupools.core.base.properties import Properties, at
from gpupools.sandbox.control_plane.snapshot import annotation, name_of, namespace_of
from gpupools.sandbox.simulation.loop import Simulation
from gpupools.sandbox.simulation.pending_reasons import obstacles

# Seconds at rest, with no call begun or ended, before giving up: when every wait has an obstacle; when some
# have, since even a ready Service takes the real provider 10; and when none has.
_ALL_EXPLAINED, _SOME_EXPLAINED, _UNEXPLAINED = 3, 15, 45
# For a cluster that never comes to rest.
_LONGEST = 1200


@dataclass(frozen=True)
class Wait:
    cluster_id: str
    kind: str
    manifest: Properties
    is_deletion: bool
    cancel: Callable[[], object]

    @property
    def name(self) -> str:
        return str(at(self.manifest, "metadata", "name") or self.manifest.get("name"))

    @property
    def namespace(self) -> str:
        return str(self.manifest.get("namespace") or namespace_of(self.manifest))

    def covers(self, workload: Properties) -> bool:
        if self.is_deletion or annotation(self.manifest, "pulumi.com/skipAwait") == "true":
            return False
        if self.kind == "Release":
            is_hook = annotation(workload, "helm.sh/hook") and namespace_of(workload) == self.namespace
            return bool(is_hook) or annotation(workload, "meta.helm.sh/release-name") == self.name
        own = (self.kind, self.namespace, self.name)
        return own == (workload["kind"], namespace_of(workload), name_of(workload))

    def obstacle(self, simulation: Simulation) -> str | None:
        return next((o.reason for o in obstacles(simulation) if self.covers(o.workload)), None)


class Waits:
    def __init__(self) -> None:
        self._open: dict[str, Wait] = {}
        self._last_call = time.monotonic()
        self._given_up: set[str] = set()
        self.remarks: list[str] = []

    @contextmanager
    def during(self, urn: str, wait: Wait) -> Iterator[None]:
        self._open[urn], self._last_call = wait, time.monotonic()
        try:
            yield
        finally:
            self._open.pop(urn, None)
            self._last_call = time.monotonic()

    def clusters(self) -> set[str]:
        return {wait.cluster_id for wait in list(self._open.values())}

    def resolve(self, simulations: dict[str, Simulation]) -> None:
        """With every cluster at rest: end the Jobs that are waited for, or else give up."""
        waits = self._pending()
        if not waits or any(wait.cluster_id not in simulations for wait in waits.values()):
            return
        idle = time.monotonic() - max(self._last_call, *(s.changed_at for s in simulations.values()))
        reasons = {urn: wait.obstacle(simulations[wait.cluster_id]) for urn, wait in waits.items()}
        if idle > 1 and any(
            self._finish_jobs(w, simulations[w.cluster_id]) for u, w in waits.items() if not reasons[u]
        ):
            return
        unexplained = {wait.kind for urn, wait in waits.items() if not reasons[urn]}
        if any(reasons.values()):
            patience = _SOME_EXPLAINED if unexplained else _ALL_EXPLAINED
        elif "Release" in unexplained:
            return  # It may be fetching its chart.
        else:
            patience = _UNEXPLAINED
        if idle > patience:
            for urn, wait in waits.items():
                self._give_up(urn, wait, reasons[urn] or "nothing that runs in the sandbox acts on it.")

    def end_overdue(self) -> None:
        if time.monotonic() - self._last_call > _LONGEST:
            for urn, wait in self._pending().items():
                self._give_up(urn, wait, f"{_LONGEST // 60} minutes have passed.")

    def _pending(self) -> dict[str, Wait]:
        return {urn: wait for urn, wait in list(self._open.items()) if urn not in self._given_up}

    def _give_up(self, urn: str, wait: Wait, reason: str) -> None:
        self.remarks.append(f"gave up waiting for {wait.kind} {wait.name}: {reason}")
        self._given_up.add(urn)
        wait.cancel()

    def _finish_jobs(self, wait: Wait, simulation: Simulation) -> bool:
        """No container runs, so a Job never ends by itself."""
        jobs = [job for job in simulation.snapshot.owners["Job"] if wait.covers(job)]
        ended = simulation.finish(jobs, "Succeeded")
        for line in (f"let Job {name} succeed, since Pulumi waited for it" for name in ended):
            if line not in self.remarks:
                self.remarks.append(line)
        return bool(ended)
