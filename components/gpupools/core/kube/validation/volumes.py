"""Checks volumes, their mounts, PersistentVolumes and their claims."""

from gpupools.core.base.field_path import Field
from gpupools.core.kube.validation.checks import (
    Check,
    Fault,
    Faults,
    between,
    distinct,
    each,
    every,
    fields,
    inner_path,
    no_backsteps,
    one_of,
    required,
)
from gpupools.core.kube.validation.containers import millis
from gpupools.core.kube.validation.names import dns_label, dns_name

_HOST_PATH_TYPES = "DirectoryOrCreate Directory FileOrCreate File Socket CharDevice BlockDevice".split()


def _one_source(volume: Field) -> Faults:
    sources = [
        entry.key for entry in volume.entries() if entry.key != "name" and isinstance(entry.value, dict)
    ]
    if len(sources) > 1:
        yield Fault(
            volume, f"has both {sources[0]} and {sources[1]}. Remove one; in overrides, set it to null."
        )


def mounts(container: Field, volumes: list[Field]) -> Faults:
    """Yield the faults of a container's volume mounts. `volumes` are the name fields of the pod's volumes."""
    names, has_unknown_name = {name.text for name in volumes}, any(name.is_unknown for name in volumes)
    privileged = container["securityContext"]["privileged"]
    yield from distinct(mount["mountPath"] for mount in container["volumeMounts"])
    for mount in container["volumeMounts"]:
        if mount["name"].text and mount["name"].text not in names and not has_unknown_name:
            yield Fault(mount["name"], "names no volume of the pod. Add the volume, or correct the name.")
        if mount["subPath"].text and mount["subPathExpr"].text:
            yield Fault(mount, "has both subPath and subPathExpr. Remove one.")
        if mount["mountPropagation"].text == "Bidirectional" and not privileged.value:
            yield Fault(mount["mountPropagation"], "can be Bidirectional only in a privileged container.")


def _size(quantity: Field) -> Faults:
    yield from required(quantity)
    if (amount := millis(quantity)) is not None and amount <= 0:
        yield Fault(quantity, "must be above zero.")


def _size_limit(quantity: Field) -> Faults:
    if (millis(quantity) or 0) < 0:
        yield Fault(quantity, "must not be negative.")


def _access_modes(modes: Field) -> Faults:
    yield from required(modes)
    yield from each(one_of("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"))(modes)
    present = {mode.text for mode in modes} - {""}
    if "ReadWriteOncePod" in present and len(present) > 1:
        yield Fault(modes, "cannot have ReadWriteOncePod beside another mode. Keep one.")


_storage = fields(
    accessModes=_access_modes, volumeMode=one_of("Filesystem", "Block"), storageClassName=dns_name
)
claim = every(_storage, lambda spec: _size(spec["resources"]["requests"]["storage"]))
persistent_volume = every(
    _storage,
    fields(
        capacity=fields(storage=_size), persistentVolumeReclaimPolicy=one_of("Retain", "Delete", "Recycle")
    ),
)
_mode = between(0, 0o777)

CHECKS: dict[str, Check] = {
    "volumes": every(
        each(every(fields(name=every(required, dns_label)), _one_source)),
        lambda volumes: distinct(volume["name"] for volume in volumes),
    ),
    "volumeMounts": each(
        fields(
            name=required,
            mountPath=required,
            subPath=inner_path,
            subPathExpr=inner_path,
            mountPropagation=one_of("None", "HostToContainer", "Bidirectional"),
        )
    ),
    "hostPath": fields(path=every(required, no_backsteps), type=one_of(*_HOST_PATH_TYPES)),
    "emptyDir": fields(sizeLimit=_size_limit),
    "configMap": fields(name=required),
    "volumes.secret": fields(secretName=required),
    "persistentVolumeClaim": fields(claimName=required),
    "nfs": fields(server=required, path=required),
    "defaultMode": _mode,
    "items": each(fields(path=every(required, inner_path), mode=_mode)),
    "volumeClaimTemplate": fields(spec=claim),
    "volumeClaimTemplates": each(fields(spec=claim)),
}
