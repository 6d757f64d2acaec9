"""Random edits of a stack file, for test_walk.py. Each changes the file's sections in place."""

from engine.programs import ARE_REAL
from support import A10, CCE, PI2, ZONES, deployment, job, pool, reservation

POOLS = {
    "ack": lambda: pool(maxNodes=5),
    "cce": lambda: pool(PI2, maxNodes=5),
    "acs": lambda: reservation(gpusPerNode=2, maxNodes=3),
}
CLUSTERS = {"ack": {"zones": ZONES}, "cce": CCE, "acs": {"kind": "acs", "zones": ZONES[:1]}}
MOUNT = [{"storage": "data", "mountPath": "/data"}]
HOURS = {"min": 1, "max": 3, "hours": {"start": "08:00", "end": "20:00"}}


def first_stack(cloud):
    """Return two pools, with a Job and a server that may use either and a Job that names one."""
    sections = {
        "cluster": {**CLUSTERS[cloud], "publicApi": True, "deletionProtection": False},
        "pools": {name: POOLS[cloud]() for name in "ab"},
        "namespaces": {"team": {}},
        "workloads": {
            "train": job(parallelism=2),
            "tune": job(pool="a", namespace="team"),
            "serve": deployment(port=80, replicas=2),
        },
    }
    if cloud == "ack":
        sections["storage"] = {"data": {"nas": {}}}
        sections["workloads"]["tune"]["volumes"] = MOUNT
    return sections


def _toggle(entry, key, value):
    """Set a key, or remove it if it has that value already."""
    if entry.get(key) == value:
        del entry[key]
    else:
        entry[key] = value
    return f"{key}: {entry.get(key)}"


def _any_of(rng, section):
    return rng.choice(sorted(section))


def _new_name(rng):
    return f"n{rng.randrange(1000)}"


def edit_pool(rng, cloud, stack):
    keys = [("maxNodes", rng.choice([1, 2, 3, 8]))] * 3
    if cloud == "acs":
        keys += [("hpnZone", rng.choice(["B1", "B2"])), ("gpusPerNode", rng.choice([2, 4]))]
    else:
        keys += [
            ("minNodes", 1),
            ("spot", True),
            ("labels", {"tier": rng.choice("xy")}),
            ("taints", [f"team=a:{rng.choice(['NoSchedule', 'NoExecute'])}"]),
            ("dataDiskGib", 300),
            ("tags", {"cost": "7"}),
        ]
    if cloud == "ack":
        keys += [("spareGpus", 1), ("instanceTypes", rng.choice([A10[:1], A10[::-1]])), ("zones", ZONES[:1])]
    name = _any_of(rng, stack["pools"])
    return f"pool {name}, {_toggle(stack['pools'][name], *rng.choice(keys))}"


def add_or_remove_pool(rng, cloud, stack):
    name, new, action = _any_of(rng, stack["pools"]), _new_name(rng), rng.choice(["add", "remove", "rename"])
    if action != "add":
        moved = stack["pools"].pop(name)
        for workload in stack["workloads"].values():
            if workload.get("pool") == name:
                workload["pool"] = new if action == "rename" else None
    if action != "remove" or not stack["pools"]:
        stack["pools"][new] = moved if action == "rename" else POOLS[cloud]()
    return f"{action} pool {name if action != 'add' else new}"


def edit_workload(rng, cloud, stack):
    name = _any_of(rng, stack["workloads"])
    workload = stack["workloads"][name]
    keys = [
        ("image", f"registry.example.com/app:{rng.randrange(100)}"),
        ("env", {"LEVEL": rng.choice("12")}),
        ("priority", rng.choice(["low", "high"])),
        ("pool", _any_of(rng, stack["pools"])),
        ("namespace", "team"),
        ("volumes", MOUNT),
    ]
    if workload["kind"] == "job":
        keys += [("runId", str(rng.randrange(100))), ("parallelism", rng.randrange(1, 4)), ("nodes", 2)]
    elif rng.random() < 0.15:
        scales = workload.pop("scale", None) is None
        workload |= {"scale": HOURS, "replicas": None} if scales else {"replicas": 1}
        return f"workload {name}, scale: {scales}"
    else:
        exposed = {"type": "public", "allowFrom": ["203.0.113.0/24"]}
        keys += [("replicas", rng.randrange(4))] * 2 + [
            ("surge", True),
            ("expose", rng.choice(["internal", exposed])),
        ]
    return f"workload {name}, {_toggle(workload, *rng.choice(keys))}"


def add_or_remove_workload(rng, cloud, stack):
    if len(stack["workloads"]) > 2 and rng.random() < 0.5:
        name = _any_of(rng, stack["workloads"])
        del stack["workloads"][name]
        return f"remove workload {name}"
    name, fields = _new_name(rng), {"priority": rng.choice(["low", "normal", "high"])}
    fields["namespace"] = rng.choice(["default", "team"])
    stack["workloads"][name] = rng.choice([job(**fields), deployment(port=80, replicas=1, **fields)])
    return f"add workload {name}: {stack['workloads'][name]}"


def edit_namespace(rng, cloud, stack):
    choices = [{}, {"existing": True}, {"labels": {"tier": "a"}}]
    if ARE_REAL and cloud == "ack":
        choices += [{"gpus": {_any_of(rng, stack["pools"]): rng.randrange(1, 3)}}] * 2
    name = rng.choice(["team", "team", "default"])
    return f"namespace {_toggle(stack['namespaces'], name, rng.choice(choices))}"


def edit_storage(rng, cloud, stack):
    description = _toggle(stack.setdefault("storage", {}), "data", {"nas": {}})
    for workload in stack["workloads"].values() if not stack["storage"] else ():
        workload.pop("volumes", None)
    return f"storage {description}"


def edit_cluster(rng, cloud, stack):
    keys = [("tags", {"team": "ml"}), ("deletionProtection", False), ("systemPool", {"nodes": 3})]
    keys.append(("keda", {"install": rng.random() < 0.5}))
    return f"cluster {_toggle(stack['cluster'], *rng.choice(keys))}"


EDITS = [
    *[edit_pool] * 5,
    *[add_or_remove_pool] * 2,
    *[edit_workload] * 5,
    *[add_or_remove_workload] * 3,
    *[edit_namespace] * 2,
    *[edit_cluster] * 2,
    edit_storage,
]
