"""What every kind of workload has: a pod, and where it may run."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, PlainValidator, model_validator
from pydantic.json_schema import SkipJsonSchema

from gpupools.core.base.names import normalize_key
from gpupools.core.specs.base import (
    Count,
    Deferred,
    Distinct,
    Id,
    LabelKey,
    LabelValue,
    Many,
    ObjectName,
    Quantity,
    Spec,
    Text,
    Word,
    as_text,
    field,
    matching,
    one_of,
)
from gpupools.core.specs.namespace import NamespaceName
from gpupools.core.specs.samples import SAMPLES
from gpupools.core.specs.scheduling import Affinity, Toleration

Path = Annotated[Text, matching(r"/[^\n]*", "an absolute path")]
EnvName = Annotated[Text, matching(r"[-._a-zA-Z][-._a-zA-Z0-9]*", "a variable name")]


class SecretKeyRef(Spec):
    name: ObjectName = field("The Secret's name.", ...)
    key: Word = field("The key within it.", ...)


class EnvValue(Spec):
    shorthands = (str,)

    value: Deferred | None = field("Plain text; a bare value means the same.")
    secret: Word | None = field("A name under `gpupools:secrets`.")
    secret_key_ref: SecretKeyRef | None = field("A key of a Secret that already exists.")

    @classmethod
    def expand(cls, given: Any) -> Any:
        if isinstance(given, Mapping | EnvValue):
            return given
        return {"value": "" if given is None else given}


class VolumeSpec(Spec):
    storage: ObjectName | None = field("A name under `gpupools:storage`.")
    claim: ObjectName | None = field("An existing PersistentVolumeClaim instead.")
    mount_path: Path = field("Where it appears in the container.", ...)
    sub_path: Text | None = field("Mount only this folder of the volume.")
    read_only: bool = field("Mount it read-only.", False)

    @model_validator(mode="after")
    def _has_one_source(self) -> "VolumeSpec":
        if (self.storage is None) == (self.claim is None):
            raise ValueError("give either storage or claim.")
        return self


def _words(value: Any) -> Any:
    if isinstance(value, str) and len(value.split()) > 1:
        raise ValueError(
            "no shell splits this text. Write a list, such as [python, train.py] or [sh, -c, …]."
        )
    return value


def _pool_reference(value: Any) -> Any:
    """A name, or in Python the GpuNodePool itself."""
    value = as_text(value)
    if isinstance(value, str) or hasattr(type(value), "register_outputs"):
        return value
    raise ValueError("must be a pool's name.")


PoolReference = Annotated[Any, PlainValidator(_pool_reference, json_schema_input_type=str)]


class PodSpec(Spec):
    """The keys that every kind of workload has. Each kind's spec adds its own."""

    kind_name: ClassVar[str]  # The value of `kind` that selects this spec.
    # Where the kind's manifest, and so its `overrides`, keep each pod template.
    template_paths: ClassVar[tuple[tuple[str, ...], ...]] = (("spec", "template"),)

    kind: Text | None = field("Required, unless `sample` gives it.")
    sample: (
        Annotated[
            Literal["pytorch-examples", "tensorflow-mnist", "gpu-auto-scaler", "ac-test"], one_of(*SAMPLES)
        ]
        | None
    ) = field("Start from a vendor guide's workload. Other keys override its fields.")
    image: Id | None = field("Required, unless `sample` gives it. `{region}` becomes the cluster's region.")
    command: Annotated[Many[Deferred], BeforeValidator(_words)] = field("The entry point, as a list.", ())
    args: Many[Deferred] = field("Its arguments. Kubernetes expands `$(VARIABLE)`.", ())
    env: dict[EnvName, EnvValue] = field("Environment variables.", {})
    working_dir: Path | None = field("The working directory.")
    namespace: NamespaceName = field("Its namespace. A Job in one that has `gpus` is queued.", "default")
    gpus: Count = field("Whole GPUs per pod. With 0, it runs on a `cpuOnly` pool.", 1, ge=0)
    gpu_memory_gib: Count | None = field("A share of one GPU instead, on a `gpuSharing` pool.", ge=1)
    cpu: Quantity | None = field("CPU request. On ACS also the limit, and 4 per GPU by default.")
    memory: Quantity | None = field("Memory request and limit. On ACS, 16Gi per GPU by default.")
    shared_memory: Quantity | None = field("Size of /dev/shm, which counts as memory. Default: 2Gi per GPU.")
    scratch: Quantity | None = field("Node disk to reserve, mounted at /scratch.")
    volumes: Many[VolumeSpec] = field("Storage or existing claims to mount.", ())
    image_pull_secrets: Distinct[ObjectName] = field("Existing Secrets for the registry.", ())
    service_account: ObjectName | None = field("An existing service account.")
    ram_role: Id | None = field(
        "An existing RAM role's name. Pods get it through a service account of their own."
    )
    priority: Annotated[Literal["low", "normal", "high"], one_of("low", "normal", "high")] = field(
        "Higher work starts first, and displaces lower work when GPUs are short.", "normal"
    )

    pool: Distinct[PoolReference] = field("Run only on these pools. Default: any declared pool.", ())
    gpu_models: Distinct[Text] = field("Run only on one of these GPU models (on ACS, series).", ())
    prefer_gpu_models: Distinct[Text] = field("Prefer these models among the nodes that exist.", ())
    avoid_gpu_models: Distinct[Text] = field("Run on any model but these.", ())
    node_series: Distinct[LabelValue] = field("ACS. Run only on one of these node series.", ())
    prefer_node_series: Distinct[LabelValue] = field("ACS. Prefer these node series.", ())
    hpn_zone: Distinct[LabelValue] = field("ACS. Run only in one of these HPN zones.", ())
    prefer_hpn_zone: Distinct[LabelValue] = field("ACS. Prefer these HPN zones.", ())
    node_selector: dict[LabelKey, Deferred] = field("Kubernetes' own form, merged in.", {})
    affinity: Affinity | None = field("Kubernetes' own form. Pods must satisfy it and the derived one.")
    tolerations: Many[Toleration] = field("Kubernetes' own form, merged in.", ())
    placement: Annotated[Literal["derived", "manual"], one_of("derived", "manual")] = field(
        "`manual` derives nothing, and uses only the three keys above.", "derived"
    )

    overrides: dict[str, Any] = field("Fields of the Job's or Deployment's manifest, merged in last.", {})

    # In Python only.
    cluster: SkipJsonSchema[Any] = None
    name: SkipJsonSchema[str | None] = None

    @property
    def nodes_together(self) -> int:
        """How many nodes the workload needs at once, with one pod on each."""
        return 1

    @classmethod
    def expand(cls, given: Any) -> Any:
        """Fill in the keys that `sample` gives and the author left out."""
        if not isinstance(given, Mapping):
            return given
        written = {normalize_key(str(key)): key for key in given}
        name = given.get(written.get("sample"))
        sample = next(
            (
                s
                for key, s in SAMPLES.items()
                if isinstance(name, str) and normalize_key(key) == normalize_key(name)
            ),
            {},
        )
        expanded = {
            **{key: value for key, value in sample.items() if normalize_key(key) not in written},
            **given,
        }
        if "env" in sample and isinstance(env := given.get(written.get("env")), Mapping):
            expanded[written["env"]] = {**sample["env"], **env}
        return expanded
