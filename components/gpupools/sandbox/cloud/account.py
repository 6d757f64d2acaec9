"""The simulated account: what exists, and what the cloud's API would refuse."""

import json
import secrets
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path

from gpupools.core.base.names import name_in
from gpupools.core.base.properties import Properties, items_at, to_int
from gpupools.sandbox import SandboxError, remark
from gpupools.sandbox.cloud.ack import upgrades_nodes
from gpupools.sandbox.cloud.resource_types import KINDS
from gpupools.sandbox.cloud.sdk_outputs import placeholder_outputs
from gpupools.sandbox.state import State


def _links(record: Properties) -> Iterator[str]:
    effective = {**record["props"], **record["read_once"]}
    return (key for link in KINDS[record["type"]].links for key in items_at(effective, link))


class Cloud:
    """A record has: type, urn, region, props, read_once (values at creation), nodes, and resizes."""

    def __init__(self, state: State) -> None:
        self.state, self.lock = state, threading.RLock()
        self.records: dict[str, Properties] = state.data["resources"]
        self._unchecked: set[str] = set()

    def name_unchecked(self, resource_type: str) -> None:
        with self.lock:
            if resource_type not in self._unchecked:
                self._unchecked.add(resource_type)
                remark(f"unchecked: {resource_type} has no stand-in. It is kept as written, and not judged")

    def props(self, key: str) -> Properties:
        if key not in self.records:
            raise SandboxError(
                f"NotFound: {key} does not exist in the sandbox, which starts with an empty account"
            )
        return dict(self.records[key]["props"])

    def in_cluster(self, cluster_id: str) -> dict[str, Properties]:
        with self.lock:
            return {
                key: record
                for key, record in self.records.items()
                if record["props"].get("clusterId") == cluster_id
            }

    def folder_of(self, cluster_id: str) -> Path:
        return self.state.folder / "clusters" / cluster_id

    def kubeconfig(self, cluster_id: str, *, reissued: bool = False) -> str:
        """It names a cluster and opens nothing: the real port and token change with every command."""
        token = f"sandbox-credential-{self.state.data.get('credentials', 0)}"
        if reissued:
            token += secrets.token_hex(4)
        server, cluster = f"https://{cluster_id}.sandbox.invalid", self.records.get(cluster_id, {})
        # Context → its cluster. The first is the current one.
        contexts: dict[str, Properties] = {"sandbox": {"server": server}}
        if cluster.get("type", "").startswith("huaweicloud:") and cluster["props"].get("eip"):
            unverified = {"server": server, "insecure-skip-tls-verify": True}
            contexts = {
                "external": unverified,
                "externalTLSVerify": {"server": server},
                "internal": {"server": server},
            }
        return json.dumps(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": name, "cluster": entry} for name, entry in contexts.items()],
                "users": [{"name": "sandbox", "user": {"token": token}}],
                "contexts": [
                    {"name": name, "context": {"cluster": name, "user": "sandbox"}} for name in contexts
                ],
                "current-context": next(iter(contexts)),
            }
        )

    def outputs(self, key: str) -> Properties:
        record = self.records[key]
        if record["type"] not in KINDS:
            return {**placeholder_outputs(record["type"], key), **record["props"]}
        values = {"id": key, "serial": int(key[-2:], 16), "kubeconfig": self.kubeconfig(key)}
        made = {name: template.format(**values) for name, template in KINDS[record["type"]].outputs.items()}
        return {**record["props"], "id": key, **made, **KINDS[record["type"]].read_back(key, record)}

    def _twin(self, resource_type: str, props: Properties) -> str | None:
        """The resource that has this name already."""
        parts = KINDS[resource_type].unique
        for key, record in self.records.items() if parts and all(map(props.get, parts)) else ():
            if record["type"] == resource_type and all(record["props"].get(p) == props[p] for p in parts):
                return key
        return None

    def _admit(self, key: str, record: Properties) -> None:
        kind, props = KINDS[record["type"]], record["props"]
        for link in _links(record):
            if link not in self.records or self.records[link]["region"] != record["region"]:
                raise SandboxError(
                    f"NotFound: {link} does not exist in {record['region']}, in the sandbox's account"
                )
        for output, link in kind.inherits.items():
            if sources := items_at(props, link):
                props[output] = self.props(sources[0])[output]
        siblings = [r["props"] for k, r in self.records.items() if r["type"] == record["type"] and k != key]
        try:
            refusals = list(kind.refusals(props, self.props, siblings))
        except ValueError as error:
            refusals = [str(error)]
        if record["type"] in KINDS and "zoneId" in props and not props["zoneId"].startswith(record["region"]):
            refusals.append(f"{props['zoneId']} is not a zone of {record['region']}")
        if self._twin(record["type"], props) not in (None, key):
            refusals.append(f"the name {props[kind.unique[-1]]} is taken")
        if refusals:
            raise SandboxError("; ".join(refusals))
        self.records[key] = record
        self.state.save()

    def create(self, resource_type: str, urn: str, region: str, props: Properties) -> str:
        kind = KINDS[resource_type]
        key = kind.prefix + secrets.token_hex(8)
        read_once = {name: props.get(name) for name in kind.read_once}
        for doubt in kind.doubts(props):
            remark(f"{name_in(urn)}: the real cloud is likely to refuse {doubt}")
        with self.lock:
            if kind.stays:
                key = self._twin(resource_type, props) or key
            self._admit(
                key,
                {"type": resource_type, "urn": urn, "region": region, "props": props, "read_once": read_once},
            )
        return key

    def update(self, key: str, props: Properties) -> None:
        with self.lock:
            old = self.props(key)
            record, kind = self.records[key], KINDS[self.records[key]["type"]]
            if frozen := [
                name for name, value in kind.fixed(old).items() if kind.fixed(props)[name] != value
            ]:
                raise SandboxError(f"{' and '.join(frozen)} cannot be changed")
            props = kind.updated(old, props)
            if kind.is_cluster and upgrades_nodes(old, props):
                remark(f"{name_in(record['urn'])}: ACK upgrades every node with the control plane")
            self._admit(
                key, {**record, "props": props, "resizes": record.get("resizes", 0) + kind.resends_size}
            )

    def delete(self, key: str) -> None:
        with self.lock:
            if key not in self.records:
                return
            record, props = self.records[key], self.props(key)
            if KINDS[record["type"]].stays:
                return
            if props.get("deletionProtection"):
                raise SandboxError(f"{key} has deletion protection")
            if props.get("forceDelete") is False and (
                record.get("nodes") or to_int(props.get("desiredSize"))
            ):
                raise SandboxError(f"{key} still has nodes, and forceDelete is false")
            going = {key, *self.in_cluster(key)}
            if user := next(
                (k for k, r in self.records.items() if k not in going and key in _links(r)), None
            ):
                raise SandboxError(f"DependencyViolation: {key} is still used by {user}")
            if props.get("instanceChargeType") == "PrePaid" and record["type"] in KINDS:
                remark(f"{name_in(record['urn'])}: its subscription nodes would stay, and bill")
            for gone in going:
                del self.records[gone]
            self.state.save()

    def sweep(self) -> None:
        """Remove the data of clusters that no longer exist."""
        for folder in (self.state.folder / "clusters").glob("*"):
            if folder.name not in self.records:
                shutil.rmtree(folder)
