"""Any Kubernetes object that a stack declares."""

from dataclasses import dataclass

from gpupools.core.base.properties import Properties, at


@dataclass(frozen=True, eq=False)
class KubernetesObject:
    name: str  # What findings and waivers call it: its workload's name, or its own in Pulumi.
    cluster: str | None
    api_version: str
    kind: str  # That of a patch, which is only a part of an object, ends in Patch.
    manifest: Properties  # Parts of it may be UNKNOWN.
    ours: bool = False  # A component made it.
    # False where it comes from typed config alone, so that every field's name and type is right.
    handwritten: bool = True

    @property
    def group(self) -> str:
        """Empty for the core group."""
        return self.api_version.rpartition("/")[0]

    @property
    def namespace(self) -> str:
        return str(at(self.manifest, "metadata", "namespace", default="default"))
