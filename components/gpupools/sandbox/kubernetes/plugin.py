"""Handles every call to the Kubernetes provider, before the real provider or its stand-in sees it."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import grpc

from gpupools.sandbox import SandboxError
from gpupools.sandbox.kubernetes import releases
from gpupools.sandbox.kubernetes.guard import admitted_cluster
from gpupools.sandbox.plugins.protocol import ANY_VERSION, data_in, type_in
from gpupools.sandbox.session import Session
from gpupools.sandbox.simulation.waits import Wait

# These calls connect to no cluster.
_OFFLINE = ("Handshake", "CheckConfig", "DiffConfig", "GetSchema", "GetMapping", "GetMappings", "Cancel")
_CHANGING = ("Create", "Update", "Delete")


class KubernetesProvider(Protocol):
    """The real Kubernetes provider or its stand-in, as the plugin uses it."""

    def attach(self, cluster_id: str, request: Any) -> None:
        """Point the provider at a cluster, before it is sent this ConfigureRequest."""

    def call(self, method: str, request: Any, context: Any) -> Any:
        """Answer one call of Pulumi's provider protocol."""

    def cancel(self) -> None:
        """Abort every call that is waiting for an object to become ready or to be deleted."""

    def close(self) -> None:
        """Release what the provider holds."""


class KubernetesPlugin:
    """What the engine talks to in place of the Kubernetes provider.

    It admits only sandbox clusters, answers for gpupools' own Helm releases, starts a cluster's servers
    before a change, and records what the engine is waiting for. The provider behind it does the rest.
    """

    def __init__(self, session: Session, provider: KubernetesProvider) -> None:
        self._session, self._provider = session, provider
        self._cluster_id: str | None = None

    def __getattr__(self, method: str) -> Callable[[Any, Any], Any]:
        """Return the handler for any method of Pulumi's provider protocol."""
        return partial(self._handle, method)

    def close(self) -> None:
        """Close the provider behind the plugin."""
        self._provider.close()

    def _handle(self, method: str, request: Any, context: Any) -> Any:
        try:
            return self._answer(method, request, context)
        except SandboxError as error:
            context.abort(grpc.StatusCode.UNKNOWN, str(error))

    def _configure(self, request: Any) -> None:
        cluster_id = admitted_cluster(data_in(request.args))
        if cluster_id not in self._session.cloud.records:
            raise SandboxError(f"this provider's cluster, {cluster_id}, does not exist in the sandbox.")
        self._provider.attach(cluster_id, request)
        self._cluster_id = cluster_id

    def _answer(self, method: str, request: Any, context: Any) -> Any:
        forward = partial(self._provider.call, method, request, context)
        if method == "GetPluginInfo":
            return ANY_VERSION
        if method in _OFFLINE:
            return forward()
        if method == "Configure":
            self._configure(request)
        if (cluster_id := self._cluster_id) is None:
            raise SandboxError(f"refused {method}, as the provider has no sandbox cluster yet.")
        if releases.is_ours(method, request):
            return releases.answer(method, request, lambda: self._session.addons(cluster_id))
        if method not in _CHANGING:
            return forward()
        if method != "Delete" and request.preview:
            # A dry run passes through the add-ons' webhooks. A cluster with no data yet has none.
            if self._session.has_data(cluster_id):
                self._session.addons(cluster_id)
            return forward()
        self._session.wake(cluster_id)
        manifest = data_in(request.news if method == "Update" else request.properties)
        kind = manifest.get("kind") or type_in(request.urn).rpartition(":")[2]
        wait = Wait(cluster_id, kind, manifest, method == "Delete", self._provider.cancel)
        with self._session.waits.during(request.urn, wait):
            return forward()
