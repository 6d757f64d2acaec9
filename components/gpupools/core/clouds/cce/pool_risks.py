"""Tells the review what an update in place does to a CCE node pool, whoever declared it."""

from collections.abc import Iterator

from gpupools.core.base.merging import differ
from gpupools.core.base.messages import listing
from gpupools.core.base.properties import UNKNOWN, Properties, items_at, known
from gpupools.core.clouds.cce.reading import pool_labels
from gpupools.core.clouds.nodes import read_taints
from gpupools.core.rules.changes import DESTRUCTIVE_CHANGE, INEFFECTIVE_CHANGE
from gpupools.core.rules.rule import Found, note
from gpupools.core.specs.pool import POOL_LABEL


def _labels(props: Properties) -> dict[object, tuple[str, object]]:
    """Return each of a pool's labels, by its key, as its name in messages and its value."""
    return {key: (key, value) for key, value in pool_labels(props).items()}


def _taints(props: Properties) -> dict[object, tuple[str, object]]:
    """Return each of a pool's taints as its name in messages and its value.

    They are keyed as a node tells them apart: by key and effect.
    """
    written = items_at(props, "taints")
    taints: dict[object, tuple[str, object]] = {
        (t.key, t.effect): (str(t), t.value) for t in read_taints(written)
    }
    return taints if known(written) else {**taints, UNKNOWN: (UNKNOWN, None)}


def _label_and_taint_risks(old: Properties, new: Properties) -> Iterator[Found]:
    """Yield what an edit of labels or taints does to existing nodes, which CCE never takes one from."""
    for noun, read in (("label", _labels), ("taint", _taints)):
        if not differ(old.get(f"{noun}s"), new.get(f"{noun}s")):
            continue
        if new.get(f"{noun}PolicyOnExistingNodes") == "ignore":
            yield note(f"The edited {noun}s reach new nodes only.")
            continue
        had, has = read(old), read(new)
        if UNKNOWN in (*had, *has):
            yield INEFFECTIVE_CHANGE.unchecked(
                f"whether a {noun} is removed, which existing nodes would keep."
            )
        elif removed := [name for key, (name, _) in had.items() if key not in has]:
            what = f"the {noun}{'s' * (len(removed) > 1)} {listing(removed)}"
            yield INEFFECTIVE_CHANGE.found(
                f"existing nodes keep {what}, since CCE passes on only additions and new values. "
                f"Use kubectl {noun} on those nodes, or let the pool scale to zero."
            )
        if any(had.get(key) != entry for key, entry in has.items()):
            yield note(f"The edited {noun}s reach existing nodes too.")


def pool_risks(old: Properties, new: Properties) -> Iterator[Found]:
    """Yield the risks of updating a pool from the properties `old` to `new`, and notes on what that does."""
    if old.get("scallEnable") or new.get("scallEnable") or old.get("extensionScaleGroups"):
        remakes = ", and remakes the pool's other scale groups" if old.get("extensionScaleGroups") else ""
        cause = f"this provider version resends the initial node count with any update{remakes}"
        effect = "That may empty the pool, so `up` refuses the edit if it would remove nodes."
        if POOL_LABEL not in pool_labels(new):
            effect = (
                "That may empty the pool, and `up` guards only gpupools' own. Edit it while it has no nodes."
            )
        yield DESTRUCTIVE_CHANGE.found(f"{cause}. {effect}")
    if old.get("extensionScaleGroups") and not new.get("extensionScaleGroups"):
        yield INEFFECTIVE_CHANGE.found(
            "the provider never sends an empty list of scale groups, so the old ones "
            "go on scaling. Delete them in the CCE console, or rename the pool to replace it.",
        )
    yield from _label_and_taint_risks(old, new)
