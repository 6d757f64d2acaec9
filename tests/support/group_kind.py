"""A kind of workload with two pod templates, written by the architecture page's recipe: a LeaderWorkerSet."""

from gpupools.core.specs.base import field
from gpupools.core.specs.pod import PodSpec
from gpupools.features.pods.manifests import Manifests
from gpupools.runtime.workload import Workload
from gpupools.stack.kinds import WorkloadKind

ROLES = {"leaderTemplate": "leader", "workerTemplate": "worker"}


class GroupSpec(PodSpec):
    kind_name = "group"
    template_paths = tuple(("spec", "leaderWorkerTemplate", key) for key in ROLES)

    size: int = field("Pods in one group.", 2, ge=2)
    replicas: int = field("How many groups.", 1, ge=0)


class GroupManifests(Manifests[GroupSpec]):
    api_version, kind = "leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet"

    def _workload(self, placement, version):
        templates = {key: self._template(placement, {"role": role}, {}, {}) for key, role in ROLES.items()}
        spec = {"replicas": self.spec.replicas, "leaderWorkerTemplate": {"size": self.spec.size, **templates}}
        return {"metadata": self.metadata(), "spec": spec}

    def _companions(self):
        return {}


class GpuGroup(Workload[GroupSpec, GroupManifests]):
    type_name, kind = "GpuGroup", "group"

    def _create(self, after):
        from pulumi_kubernetes.apiextensions import CustomResource

        api_version, kind = GroupManifests.api_version, GroupManifests.kind
        CustomResource(self.resource_name, api_version, kind, **self._manifest(), opts=self._options(after))


ROW = WorkloadKind(GroupSpec, "support.group_kind:GpuGroup", GroupManifests)
