"""The manifest rules against the real API server's dry run, on seeded damage to sound manifests."""

import os
import random
from collections import Counter

from gpupools.sandbox.control_plane.api import ApiError
from gpupools.sandbox.control_plane.server import ControlPlane
from gpupools.sandbox.processes import Processes
from support.manifests import SOUND, damage, faults, slots, sound

CASES = int(os.environ.get("GPUPOOLS_MANIFESTS", "2000"))
SEED = int(os.environ.get("GPUPOOLS_SEED", "20261225"))


def refusal(api, manifest):
    try:
        stored = api.apply(manifest, "test", force=False, dry=True)
    except ApiError as error:
        assert error.status, error
        return str(error)
    # Server-side apply wraps a number that is too large for its field around, which is no acceptance.
    large = [value for holder, key in slots(manifest) if type(value := holder[key]) is int and value >= 2**31]
    kept = [str(holder[key]) for holder, key in slots(stored)]
    return "wrapped around" if large and str(large[0]) not in kept else None


def damaged(rng):
    """With a name and a namespace that a request's path can carry, and that exists."""
    weights = [len(list(slots(manifest))) for manifest in SOUND]
    while True:
        manifest = sound(rng.choices(SOUND, weights)[0]["kind"])
        edit = damage(rng, manifest)
        name, namespace = (manifest["metadata"].get(key, "") for key in ("name", "namespace"))
        if name and isinstance(name, str) and namespace in ("", "default"):
            manifest["metadata"]["namespace"] = "default"
            return manifest, f"{manifest['kind']}: {edit}"


def test_no_false_error_and_few_misses(tmp_path):
    rng, processes, tally, false, missed = random.Random(SEED), Processes(), Counter(), [], []
    try:
        api = ControlPlane(tmp_path, processes, awake=False).api
        assert [(refusal(api, m), faults(m)) for m in SOUND] == [(None, [])] * len(SOUND)
        for manifest, edit in (damaged(rng) for _ in range(CASES)):
            found, theirs = faults(manifest), refusal(api, manifest)
            ours = "error" if any(f.certain for f in found) else "warning" if found else "silent"
            tally[theirs if theirs == "wrapped around" else "refused" if theirs else "accepted", ours] += 1
            if ours == "error" and not theirs:
                false.append(f"{edit}: {found[0].field}: {found[0].message}")
            elif theirs and not found:
                missed.append(f"{edit}: {theirs[:220]}")
    finally:
        processes.close()
    print(*sorted(tally.items()), *sorted(set(missed)), sep="\n")
    assert not false, "\n".join(sorted(set(false)))
    assert min(tally["accepted", "silent"], tally["refused", "error"]) > CASES / 5
    assert len(missed) < tally["refused", "error"] / 50
