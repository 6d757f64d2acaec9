"""What runs in a sandbox cluster in place of the charts and cloud add-ons that gpupools installs."""

import json
import threading

from gpupools.core.base.properties import Properties, at, items_at
from gpupools.sandbox.cloud.account import Cloud
from gpupools.sandbox.control_plane.server import ControlPlane
from gpupools.sandbox.simulation.addons import definitions, keda, kueue
from gpupools.sandbox.state import write_private

CHARTS = ("keda", "kueue")


class Addons:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane, self._file = plane, plane.folder / "charts.json"
        self._is_monitored, self._lock = False, threading.Lock()
        # Name → what is needed to run it again in the next command.
        self.charts: dict[str, Properties] = json.loads(self._file.read_text()) if self._file.exists() else {}
        if "kueue" in self.charts:
            kueue.start(plane, self.charts["kueue"])

    def _record(self, name: str, settings: Properties | None) -> None:
        with self._lock:
            charts = {**self.charts, name: settings}
            self.charts = {key: value for key, value in charts.items() if value is not None}
            write_private(self._file, json.dumps(self.charts))

    def install(self, release: Properties) -> None:
        api, name = self.plane.api, release.get("namespace", "default")
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        if release.get("createNamespace"):
            api.apply(namespace, "helm", force=False)
        api.call("GET", api.path_of(namespace))
        settings: Properties = {}
        if release["name"] == "keda":
            definitions.establish(api, keda.DEFINITIONS)
        else:
            settings = kueue.settings_of(release)
            kueue.install(self.plane, settings)
        self._record(release["name"], settings)

    def uninstall(self, name: str) -> None:
        self._record(name, None)
        if name == "keda":
            definitions.remove(self.plane.api, keda.DEFINITIONS)
        else:
            kueue.uninstall(self.plane)

    def follow_cloud(self, cloud: Cloud, cluster_id: str) -> None:
        """ACK's Prometheus add-on brings the kinds that tell it what to scrape."""
        with cloud.lock:
            own = [record["props"] for record in cloud.in_cluster(cluster_id).values()]
            own += items_at(cloud.records, cluster_id, "props", "addons")
        if not self._is_monitored and any(at(addon, "name") == "arms-prometheus" for addon in own):
            kinds = ("PodMonitor", "ServiceMonitor")
            monitors = [definitions.accepting("monitoring.coreos.com/v1", kind) for kind in kinds]
            definitions.establish(self.plane.api, monitors)
            self._is_monitored = True
