"""Writes the config that adopts a cluster and its pools, from a stack's exported state."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gpupools.core.base.messages import listing
from gpupools.core.base.names import name_in, slug
from gpupools.core.base.properties import UNKNOWN, Properties, compact, items_at, known
from gpupools.core.catalog.machines import Catalog
from gpupools.core.clouds.ack.limits import POOL_TYPE
from gpupools.core.specs.cluster import region_of
from gpupools.core.stackfile.config import stack_config
from gpupools.stack.adoption.keys import is_auto_mode, kind_of, pool_keys
from gpupools.stack.from_config import read_environment

_SWITCH_TYPE = "alicloud:vpc/switch:Switch"
# Fields that a key of the file stands for, or that say nothing.
_CARRIED = (
    "__defaults autoMode autoRenew autoRenewPeriod clusterId compensateWithOnDemand deletionProtection "
    "desiredSize instanceChargeType instanceTypes labels name nodeCount nodePoolName period periodUnit "
    "scalingConfig serviceCidr slbInternetEnabled spotStrategy systemDiskSize taints vswitchIds"
).split()


@dataclass(frozen=True)
class Entry:
    """Holds one resource of the exported state. Its secrets are UNKNOWN."""

    urn: str
    type: str
    id: str
    inputs: Properties
    outputs: Properties
    parent: str = ""
    provider: str = ""
    options: Properties = field(default_factory=dict)  # Those of protect and retainOnDelete that are on.

    @property
    def name(self) -> str:
        """Return the name that the program gave the resource."""
        return name_in(self.urn)

    @property
    def props(self) -> Properties:
        """Return the inputs, with the outputs laid over them."""
        return {**self.inputs, **self.outputs}

    def __str__(self) -> str:
        return f"{self.type.rpartition(':')[2]} {self.name}"


@dataclass
class AdoptionFile:
    """Builds `config`, which adopts `cluster` and its pools, and `notes` on what the user must still do.

    `entries` are all the resources of the state. With `by_id` the config names the resources by their cloud
    ids, for use in another stack.
    """

    entries: list[Entry]
    cluster: Entry
    by_id: bool = False
    config: Properties = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    pools: dict[str, Entry] = field(default_factory=dict)

    def __post_init__(self) -> None:
        members = [
            e for e in self.entries if e.type == POOL_TYPE and e.props.get("clusterId") == self.cluster.id
        ]
        for entry in members:
            self.pools[self._free_name(entry.name)] = entry
        self.switches = self._switches()
        pools = {name: self._pool(entry) for name, entry in self.pools.items()}
        self.config = compact({"alicloud:region": self._region(), "gpupools:cluster": self._cluster()})
        self.config["gpupools:pools"] = pools
        self._drop_what_is_refused()
        self.notes += [*self._kept_fields(), *self._left_in_the_program()]

    def _free_name(self, name: str) -> str:
        """Return `name` as a valid, unused pool name, simplifying it or adding a number where needed."""
        is_valid = re.fullmatch(r"(?!aliyun)[A-Za-z0-9]([-_.A-Za-z0-9]{0,34}[A-Za-z0-9])?", name)
        stem = name if is_valid else f"pool-{slug(name, 30)}".rstrip("-")
        taken = {other.lower() for other in self.pools}
        names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 3)))
        return next(name for name in names if name.lower() not in taken)

    def _adopt(self, entry: Entry) -> Properties:
        if self.by_id:
            return {"id": entry.id, **entry.options}
        namesakes = sum((other.type, other.name) == (entry.type, entry.name) for other in self.entries)
        return {"resource": entry.name if namesakes == 1 else entry.urn, **entry.options}

    def _switches(self) -> dict[str, str]:
        """Return, by zone, the id of the vSwitch that the pools and the cluster use most.

        If the state does not show the zone of every vSwitch in use, add to `notes` and return an empty map.
        """
        zones = {e.id: e.props.get("zoneId") for e in self.entries if e.type == _SWITCH_TYPE}
        users = (*self.pools.values(), self.cluster)
        used = Counter(str(switch) for entry in users for switch in items_at(entry.props, "vswitchIds"))
        elsewhere = [
            switch for switch in used if not isinstance(zones.get(switch), str) or not known(zones[switch])
        ]
        if elsewhere:
            self.notes.append(
                f"The state has no zone for {listing(filter(known, elsewhere)) or 'a secret vSwitch'}. "
                "Before you add a pool, give the cluster network.vswitchIds by zone."
            )
            return {}
        by_zone: dict[str, str] = {}
        for switch, _ in used.most_common():
            by_zone.setdefault(str(zones[switch]), switch)
        return dict(sorted(by_zone.items()))

    def _region(self) -> str | None:
        provider = next((e for e in self.entries if self.cluster.provider.startswith(f"{e.urn}::")), None)
        if provider and not provider.name.startswith("default"):
            self.notes.append(
                f"The cluster uses the provider {provider.name}. Pass it in the options' providers."
            )
        region = provider.props.get("region") if provider else None
        if isinstance(region, str) and known(region):
            return region
        return next(map(region_of, self.switches), None)

    def _cluster(self) -> Properties:
        props = self.cluster.props
        network = {"vpcId": props.get("vpcId"), "serviceCidr": props.get("serviceCidr")}
        keys = {
            "adopt": self._adopt(self.cluster),
            "kind": kind_of(props),
            "publicApi": props.get("slbInternetEnabled"),
            "deletionProtection": props.get("deletionProtection") is True or None,
            "network": compact({key: value or None for key, value in network.items() if known(value)})
            | compact({"vswitchIds": self.switches}),
        }
        return compact({key: value for key, value in keys.items() if known(value)})

    def _pool(self, entry: Entry) -> Properties:
        props = entry.props
        keys = {"adopt": self._adopt(entry), **pool_keys(props)}
        types = items_at(props, "instanceTypes")
        if types and all(Catalog().get(str(name), "alicloud").has_gpu is False for name in types):
            keys["cpuOnly"] = True
            keys.pop("driverVersion", None)
        if is_auto_mode(props) != is_auto_mode(self.cluster.props):
            keys["mode"] = "intelligent" if is_auto_mode(props) else "auto-scaling"
        own = set(map(str, items_at(props, "vswitchIds")))
        if own and own < set(self.switches.values()):
            keys["zones"] = [zone for zone, switch in self.switches.items() if switch in own]
        if secret := [key for key, value in keys.items() if not _is_plain(value)]:
            self.notes.append(f"{entry}: {listing(secret)} left out for being secret, and kept as it is.")
        if "labels" in secret:
            keys["adopt"]["label"] = False
        return {key: value for key, value in keys.items() if key not in secret}

    def _drop_what_is_refused(self) -> None:
        """Remove from the generated config each key that `gpupools check` would refuse.

        If a pool requires that key, remove the whole pool. Removing a key is safe, since an adopted resource
        keeps whatever its config leaves out.
        """
        pools = self.config["gpupools:pools"]
        for finding in read_environment(stack_config(self.config, ())).invalid:
            section, name, key = (*finding.path, None, None)[:3]
            if section == "pools" and name in pools:
                if key in pools[name] and key not in ("adopt", "instanceTypes", "maxNodes"):
                    del pools[name][key]
                    self.notes.append(
                        f"{self.pools[str(name)]}: {key} left out, and kept as it is. {finding.message}"
                    )
                elif key in (None, "instanceTypes", "maxNodes"):
                    del pools[name]
                    self.notes.append(f"{self.pools.pop(str(name))} cannot be adopted: {finding.message}")
            elif section == "cluster" and name == "network":
                self.config["gpupools:cluster"]["network"].pop(key, None)

    def _kept_fields(self) -> Iterator[str]:
        """Yield a message for each adopted resource, listing the inputs that the new config omits."""
        for entry in (self.cluster, *self.pools.values()):
            covered = {*_CARRIED, *map(str, items_at(entry.inputs, "__defaults"))}
            if kept := sorted(name for name in entry.inputs if name not in covered):
                yield f"{entry} keeps these as they are, with no key here: {listing(kept, 100)}."

    def _left_in_the_program(self) -> Iterator[str]:
        """Yield messages that say which resources to remove from the old program, and which to keep."""
        adopted = [self.cluster, *self.pools.values()]
        urns = {entry.urn for entry in adopted}
        others = [e for e in self.entries if e.urn not in urns and not e.name.startswith("default_")]
        others = [e for e in others if (e.type, e.name) != ("pulumi:providers:pulumi", "default")]
        if self.by_id:
            yield f"Afterwards, take these out of the old stack's state, undeleted: {listing(adopted, 100)}."
            if others:
                yield f"These stay in the old stack: {listing(others, 100)}."
            return
        yield f"Remove from the program: {listing(adopted, 100)}."
        if others:
            yield f"Not carried over, so keep in the program, or Pulumi deletes them: {listing(others, 100)}."
        if children := [entry for entry in others if entry.parent in urns]:
            yield f"These lose their parent, so alias each to its present URN: {listing(children, 100)}."
        if any(entry.type == _SWITCH_TYPE for entry in others):
            yield "Pass the network's resources in the options' depends_on, so that a destroy goes in order."


def _is_plain(value: Any) -> bool:
    """Return whether a value is free of secrets (read as UNKNOWN), even in map keys and inside strings."""
    return UNKNOWN not in repr(value)
