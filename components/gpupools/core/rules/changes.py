"""Rules whose findings come from comparing a stack with what it was, or its file with the project's."""

from gpupools.core.rules.rule import reported

REFUSED_CHANGE = reported(
    "refused-change",
    severity="error",
    scope="review",
    why="The cloud will refuse the edit, such as a downgrade or a skipped version, so `up` fails",
    fix="Undo it, or take the steps that the finding names",
)
UNSAFE_UPDATE = reported(
    "unsafe-update",
    severity="error",
    scope="cloud",
    why="`up` would empty a CCE pool that has nodes, or delete something that the file still uses",
    fix="Take the steps that the finding names. It cannot be waived",
)
ACCESS_CHANGE = reported(
    "access-change",
    severity="warning",
    scope="review",
    why="Someone gains or loses rights: a grant, a role, an allowed address, a key, or storage",
    fix="Undo it, or have it approved",
)
UNJUDGED_CHANGE = reported(
    "unjudged-change",
    severity="warning",
    scope="review",
    why="No rule judges this step and it is not known to be harmless, so it is `unchecked`",
    fix="Judge it yourself, and waive this",
)
NAME_COLLISION = reported(
    "name-collision",
    severity="error",
    scope="review",
    why="One resource creates a Kubernetes object that another deletes: `up` fails, or leaves nothing",
    fix="Add an alias, or give the object a new name",
)
DISRUPTIVE_CHANGE = reported(
    "disruptive-change",
    severity="warning",
    scope="review",
    why="It takes a server down, changes its address, removes a queue, or may remove busy nodes",
    fix="Roll with `surge` or more replicas, or pick a quiet hour",
)
GPU_CHANGE = reported(
    "gpu-change",
    severity="warning",
    scope="review",
    why="A workload may land on a GPU model that it did not run on",
    fix="Try it on that GPU first, or pin `gpuModels`",
)
WEAKENED_GUARD = reported(
    "weakened-guard",
    severity="warning",
    scope="review",
    why="It loosens the budget, a price, an exclusion, protection or encryption, or adds a waiver",
    fix="Undo it, or have it approved",
)
HIDDEN_CONFIG = reported(
    "hidden-config",
    severity="warning",
    scope="config",
    why="A stack's key replaces the project's whole, and drops some of its settings",
    fix="Move the project's under `gpupools:defaults`",
)
