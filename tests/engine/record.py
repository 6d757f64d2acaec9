"""Records a release's state for test_upgrade.py: cd tests && python -m engine.record

Run it once for each release, and never edit or delete an older recording.
"""

import json
import tempfile
from importlib.metadata import version
from pathlib import Path

from engine.sandbox import Sandbox
from gpupools.core.stackfile.files import Project
from support import ROOT

RECORDED = Path(__file__).parent / "recorded"
TO_RECORD = Path(__file__).parent / "to_record"
STACKS = {
    **{name: ROOT / "stacks" / f"Pulumi.{name}.yaml" for name in ("dev", "staging", "prod")},
    **{
        name: ROOT / "examples" / name / "Pulumi.dev.yaml"
        for name in ("acs-gpu-hpn", "cce-auto-scaling", "training", "serving", "shared-cluster")
    },
    **{file.stem: file for file in sorted(TO_RECORD.glob("*.yaml"))},
}
# Declared in Python, where the user's own names and parents are part of each URN.
PROGRAMS = {
    **{name: ROOT / "examples" / name / "__main__.py" for name in ("two-regions", "existing-vpc")},
    **{file.stem: file for file in sorted(TO_RECORD.glob("*.py"))},
}
FROM_CONFIG = (ROOT / "stacks" / "__main__.py").read_text()
REGION_ONLY = "config:\n  alicloud:region: cn-hangzhou\n"


def project_with(folder, stack, stack_file, program=FROM_CONFIG, project_config=None):
    """Write a project with one stack into a folder, and return its sandbox."""
    (folder / "project").mkdir()
    project = {"name": "gpupools", "runtime": "python", "config": project_config or {}}
    (folder / "project" / "Pulumi.yaml").write_text(json.dumps(project))
    (folder / "project" / "__main__.py").write_text(program)
    (folder / "project" / f"Pulumi.{stack}.yaml").write_text(stack_file)
    return Sandbox(folder / "project", folder / "state", stack)


def checkpoint_of(box):
    """Return the file in which Pulumi keeps the stack's state."""
    return box.state / "backend" / ".pulumi" / "stacks" / "gpupools" / f"{box.stack}.json"


def bring_up(box):
    """Run `up`. A stack that adopts its cluster first runs without its config, which makes that cluster."""
    file = box.project / f"Pulumi.{box.stack}.yaml"
    if "adopt:" in (stack_file := file.read_text()):
        file.write_text(REGION_ONLY)
        box.up()
        file.write_text(stack_file)
    box.up()


def record(stack, stack_file, program, target, project_config=None):
    """Bring a stack up, and write its sources and state to `target`, which must not exist."""
    with tempfile.TemporaryDirectory() as folder:
        box = project_with(Path(folder), stack, stack_file, program, project_config)
        bring_up(box)
        checkpoint = json.loads(checkpoint_of(box).read_text())
        for resource in checkpoint["checkpoint"]["latest"]["resources"]:
            # They name files of the recording machine.
            resource.pop("sourcePosition", None)
            resource.pop("stackTrace", None)
        sandbox = json.loads((box.state / "sandbox.json").read_text())
    sources = {"stackFile": stack_file, "program": program, "projectConfig": project_config}
    with target.open("x") as file:
        json.dump(
            {**sources, "sandbox": sandbox, "checkpoint": checkpoint},
            file,
            separators=(",", ":"),
        )


if __name__ == "__main__":
    release = RECORDED / version("gpupools")
    release.mkdir(parents=True, exist_ok=True)
    for name in STACKS | PROGRAMS:
        if not (target := release / f"{name}.json").exists():
            stack_file = STACKS[name].read_text() if name in STACKS else REGION_ONLY
            program = PROGRAMS[name].read_text() if name in PROGRAMS else FROM_CONFIG
            shared = Project.find(ROOT).file.config if name in ("dev", "staging", "prod") else None
            record(name, stack_file, program, target, shared)
