"""Speed and memory, as ratios from one run. docs/measurements.md has the method."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from hard_stacks import HARD_STACKS
from raw_program import raw_program

from gpupools.core.base.messages import count
from gpupools.core.stackfile.files import Project
from gpupools.sandbox.engine.arguments import Arguments
from gpupools.sandbox.engine.runner import Engine
from gpupools.sandbox.session import open_session

ROUNDS = 9
PROGRAM = "from gpupools import GpuEnvironment\n\nGpuEnvironment.from_config()\n"
MODELS = {
    "A10": ["ecs.gn7i-c8g1.2xlarge", "ecs.gn7i-c16g1.4xlarge"],
    "T4": ["ecs.gn6i-c16g1.4xlarge", "ecs.gn6i-c24g1.6xlarge"],
}
# Reports its own peak, since a child's resource usage starts from its parent's.
MEASURED = """import sys; from gpupools.cli.main import script
status = script()
print(*[line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')], file=sys.stderr)
sys.exit(status)"""


class Sample(NamedTuple):
    seconds: float
    megabytes: float = 0


def stack_config(pools: int, workloads: int) -> dict[str, Any]:
    """The hardest case: no workload names a pool, and no two ask for the same memory."""
    models = list(MODELS)

    def workload(n: int) -> dict[str, Any]:
        return {
            "kind": ("job", "deployment")[n % 2],
            "image": "registry.example.com/app:1",
            "memory": f"{4000 + n}Mi",
        }

    return {
        "alicloud:region": "cn-hangzhou",
        "gpupools:cluster": {"zones": ["cn-hangzhou-j", "cn-hangzhou-k"], "publicApi": True},
        "gpupools:pools": {
            f"p{n}": {"instanceTypes": [*MODELS[models[n % 2]]], "maxNodes": 50} for n in range(pools)
        },
        "gpupools:workloads": {f"w{n}": workload(n) for n in range(workloads)},
    }


def project(folder: Path, program: str, config: dict[str, Any]) -> Path:
    folder.mkdir()
    (folder / "Pulumi.yaml").write_text("name: bench\nruntime: python\n")
    (folder / "Pulumi.dev.yaml").write_text(yaml.safe_dump({"config": config}))
    (folder / "__main__.py").write_text(program)
    return folder


def preview(folder: Path) -> Sample:
    """Times the `pulumi` process alone: the sandbox's own start-up would flatter both ratios."""
    times = []

    def timed(command: list[str], _meanwhile: object, **options: Any) -> int:
        with (folder / "plan.json").open("wb") as plan:
            started = time.perf_counter()
            subprocess.run(command, stdout=plan, check=True, **options)
        times.append(time.perf_counter() - started)
        return 0

    with open_session(folder / ".gpupools") as session:
        session.processes.run = timed
        Engine(session, Project.find(folder)).run(
            Arguments(["preview", "-s", "dev", "--json", "--show-sames"])
        )
    return Sample(times[0])


def command(folder: Path, *words: str) -> Sample:
    started = time.perf_counter()
    result = subprocess.run([sys.executable, "-c", MEASURED, *words], cwd=folder, capture_output=True)
    assert result.returncode in (0, 1), result.stderr  # With 1, it found an error in the stack.
    return Sample(time.perf_counter() - started, int(result.stderr) / 1024)


def medians(*tasks: Callable[[], Sample], rounds: int = ROUNDS) -> list[Sample]:
    """Run the tasks in turns, so that a change in the machine's load reaches all alike."""
    samples = [[task() for task in tasks] for _ in range(rounds)]
    return [
        Sample(statistics.median(s.seconds for s in each), max(s.megabytes for s in each))
        for each in zip(*samples, strict=True)
    ]


def provider_resources(folder: Path) -> Counter[str]:
    steps = json.loads((folder / "plan.json").read_text())["steps"]
    return Counter(step["newState"]["type"] for step in steps if step["newState"]["custom"])


def row(what: str, figure: float, detail: str, *, most: float = float("inf"), least: float = 0) -> bool:
    holds = least <= figure <= most
    target = f"at least {least:g}" if least else f"at most {most:g}"
    print(f"| {what} | {figure:.2f} | {target}{'' if holds else ': MISSED'} | {detail} |", flush=True)
    return holds


def against_raw(root: Path, pools: int) -> list[bool]:
    ours = project(root / f"ours-{pools}", PROGRAM, stack_config(pools, pools))
    preview(ours)
    raw = project(
        root / f"raw-{pools}",
        raw_program((ours / "plan.json").read_bytes()),
        {"alicloud:region": "cn-hangzhou"},
    )
    preview(raw)
    assert provider_resources(ours) == provider_resources(raw)
    library, plain, check = medians(
        lambda: preview(ours), lambda: preview(raw), lambda: command(ours, "check")
    )
    size = count(pools, "pool")
    return [
        row(
            f"preview ÷ raw preview, {size}",
            library.seconds / plain.seconds,
            f"{library.seconds:.2f} s, {plain.seconds:.2f} s",
            most=1.1,
        ),
        row(
            f"preview ÷ `check`, {size}",
            library.seconds / check.seconds,
            f"{library.seconds:.2f} s, {check.seconds:.2f} s",
            least=7,
        ),
    ]


def growth(root: Path) -> list[bool]:
    small, large = (project(root / f"size-{n}", PROGRAM, stack_config(n, 10 * n)) for n in (10, 100))
    preview(small)
    preview(large)
    results = []
    for words in (("check",), ("review", "plan.json")):
        before, after = medians(lambda w=words: command(small, *w), lambda w=words: command(large, *w))
        detail = f"{after.seconds:.2f} s, {before.seconds:.2f} s"
        results.append(
            row(f"`{words[0]}`, ten times the input", after.seconds / before.seconds, detail, most=10)
        )
        results.append(row(f"`{words[0]}`, peak MB at the larger size", after.megabytes, "", most=300))
    return results


def hard_packing(root: Path) -> list[bool]:
    """Hold the slowest of the stacks that are hard to pack against an ordinary `check`."""
    configs = [stack_config(1, 1), *HARD_STACKS.values()]
    folders = [project(root / f"hard-{n}", PROGRAM, config) for n, config in enumerate(configs)]
    ordinary, *hard = medians(*(partial(command, folder, "check") for folder in folders), rounds=3)
    slowest, name = max(zip(hard, HARD_STACKS, strict=True))
    detail = f"{slowest.seconds:.2f} s ({name}), {ordinary.seconds:.2f} s"
    what = f"slowest `check` of {len(hard)} hard stacks ÷ an ordinary one"
    return [row(what, slowest.seconds / ordinary.seconds, detail, most=10)]


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores, Python {sys.version.split()[0]}\n")
    print("| Measure | Result | Target | Medians |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        sys.exit(not all([*against_raw(root, 1), *against_raw(root, 20), *growth(root), *hard_packing(root)]))
