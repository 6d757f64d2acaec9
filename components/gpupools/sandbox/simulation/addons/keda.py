"""In place of KEDA: its objects are accepted, and with no traffic each target runs at its minimum."""

from gpupools.core.base.properties import at
from gpupools.sandbox.control_plane.api import Api
from gpupools.sandbox.control_plane.snapshot import is_true, namespace_of
from gpupools.sandbox.simulation.addons.definitions import accepting

_VERSION = "keda.sh/v1alpha1"
DEFINITIONS = [
    accepting(_VERSION, "ScaledObject"),
    accepting(_VERSION, "TriggerAuthentication"),
    accepting(_VERSION, "ClusterTriggerAuthentication", "Cluster"),
]


def hold_at_minimum(api: Api) -> bool:
    """True if it scaled anything."""
    has_scaled = False
    for scaled in api.items(f"/apis/{_VERSION}/scaledobjects"):
        target = at(scaled, "spec", "scaleTargetRef", default={})
        kinds = f"{target.get('kind', 'Deployment').lower()}s"
        path = f"/apis/apps/v1/namespaces/{namespace_of(scaled)}/{kinds}/{target.get('name')}/scale"
        if (scale := api.if_present("GET", path)) is None:
            continue
        minimum = at(scaled, "spec", "minReplicaCount", default=0)
        if scale["spec"].get("replicas", 0) != minimum:
            patch = {"spec": {"replicas": minimum}}
            api.if_present("PATCH", f"{path}?fieldManager=keda", patch, "merge-patch+json")
            has_scaled = True
        if not is_true(scaled, "Ready"):
            ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
            api.if_present("PATCH", f"{api.path_of(scaled)}/status", ready, "merge-patch+json")
    return has_scaled
