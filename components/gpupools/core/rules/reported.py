"""Rules whose findings come from reading the config, the plan or the cloud."""

from gpupools.core.rules.rule import reported

UNAVAILABLE_TYPE = reported(
    "unavailable-type",
    severity="error",
    scope="cloud",
    why="With `checkAvailability`: no zone of the pool sells the type now",
    fix="Change the type or zones",
)
DESTRUCTIVE_CHANGE = reported(
    "destructive-change",
    severity="error",
    scope="review",
    why="It replaces or deletes a cluster, network, pool or stored data, or ends a Job that may be running",
    fix="Undo it, waive it, or change the `runId`",
)
INCOMPLETE_PLAN = reported(
    "incomplete-plan",
    severity="error",
    scope="review",
    why="The preview failed, or lacks `--show-sames`",
    fix="Preview again",
)
INEFFECTIVE_CHANGE = reported(
    "ineffective-change",
    severity="warning",
    scope="review",
    why="The cloud will ignore the edit",
    fix="Make it by hand, or undo it",
)
UNUSED_WAIVER = reported(
    "unused-waiver",
    severity="warning",
    scope="stack",
    why="It matches nothing, or has expired",
    fix="Remove it",
)
DECLARATION_ORDER = reported(
    "declaration-order",
    severity="warning",
    scope="config",
    why="In Python, a workload was declared before a pool that it could have used",
    fix="Declare pools first, or name the workload's pools",
)
