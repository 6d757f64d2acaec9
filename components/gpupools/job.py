"""A GPU Job."""

from typing import TYPE_CHECKING

import pulumi

from gpupools.core.base.names import digest
from gpupools.core.base.properties import at
from gpupools.core.specs.arguments import GpuJobArgs
from gpupools.core.specs.job import JobSpec
from gpupools.features.jobs.manifests import DELETION, SKIP_AWAIT, JobManifests
from gpupools.features.queues.kueue import QUEUE_LABEL
from gpupools.runtime.component import apply_if_unknown
from gpupools.runtime.workload import Workload, waiting

if TYPE_CHECKING:
    from pulumi_kubernetes.core.v1 import Service

_DAY_SECONDS = 24 * 3600


class GpuJob(Workload):
    """Runs once, or on a schedule. Only its author's own edit, or a new runId, runs it again."""

    kind = "job"
    _manifests: JobManifests

    def __init__(
        self, resource_name: str, args: GpuJobArgs | JobSpec, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__(resource_name, args, opts)

    def _create(self, after: list[pulumi.Resource]) -> None:
        from pulumi_kubernetes.batch.v1 import CronJob, Job

        self.service = self._headless_service()
        after = [*after, *filter(None, [self.service])]
        if self.spec.schedule:
            self.resource: Job | CronJob = CronJob(
                self.resource_name, **self._manifest(), opts=self._options(after)
            )
            return
        self.resource = Job(
            self.resource_name,
            **self._manifest(
                apply_if_unknown(self._manifests.authored(), lambda written: digest(written, 16))
            ),
            opts=self._options(
                after,
                ignore_changes=self._ignored(),
                # The revision is there. Never in place: after that, the provider's next diff replaces a Job.
                replace_on_changes=["metadata"],
                # Two runs would compete for the same GPUs and checkpoints.
                delete_before_replace=True,
                custom_timeouts=waiting((self.spec.active_deadline_seconds or _DAY_SECONDS) + 300),
            ),
        )

    def _ignored(self) -> list[str]:
        """Placement follows the pools, and Kueue edits the pod, so only the revision may start a new run."""
        # All of spec, since some engines carry the old values of nested paths into a replacement.
        paths = ["spec", *(f'metadata.annotations["{key}"]' for key in (SKIP_AWAIT, DELETION))]
        has_own_labels = at(self.spec.overrides, "metadata", "labels")
        return [*paths, f'metadata.labels["{QUEUE_LABEL}"]' if has_own_labels else "metadata.labels"]

    def _headless_service(self) -> "Service | None":
        """When it replaces a Deployment's Service, a dry run would meet the old one and fail the preview."""
        if (manifest := self._manifests.service()) is None:
            return None
        if pulumi.runtime.is_dry_run():
            # The provider tries nothing that holds an unknown, and an existing Service ignores this one.
            manifest["spec"]["publishNotReadyAddresses"] = pulumi.Output.from_input(pulumi.UNKNOWN)
        return self._service(
            manifest,
            ignore_changes=["spec"],
            replace_on_changes=["metadata.annotations"],
            delete_before_replace=True,
        )
