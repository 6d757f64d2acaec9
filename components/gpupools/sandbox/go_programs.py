"""Builds programs from pinned Go modules, once, into the user's cache."""

import os
import subprocess
import sys
from pathlib import Path

from gpupools.core.base.names import digest
from gpupools.sandbox import SandboxError, remark
from gpupools.sandbox.tools import cached, tool

# Inlining (which `-l` turns off) slows the build, and gains little in programs that mostly wait.
# The second flag turns it back on for the standard library.
_QUICK_TO_COMPILE = ("-gcflags=all=-dwarf=false -l", "-gcflags=std=-dwarf=false")


def go(module: Path, *words: str) -> str:
    """Run Go in a module's folder, and return what it prints."""
    environment = {**os.environ, "CGO_ENABLED": "0", "GOWORK": "off"}
    child = subprocess.run(
        [tool("go"), *words],
        cwd=module,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if child.returncode:
        lines = [line for line in child.stderr.splitlines() if not line.startswith("go: downloading")]
        raise SandboxError("\n".join([f"`go {words[0]}` failed in {module}:", *lines[-20:]]))
    return child.stdout


def module_digest(module: Path) -> str:
    """Return a cache key for a Go module: a digest of its sources and the operating system, not its path."""
    files = sorted(path for path in module.iterdir() if path.suffix in (".mod", ".sum", ".go"))
    return digest([sys.platform, *(path.read_text(encoding="utf-8") for path in files)], 12)


def build_once(name: str, module: Path, package: str, link_flags: str = "") -> Path:
    """Return the path of a Go program, building it first if the cache lacks it."""

    def build(folder: Path) -> None:
        remark(f"building {name} from its Go module into {folder}, once. This takes some minutes")
        flags = ["-buildvcs=false", *_QUICK_TO_COMPILE, f"-ldflags=-s -w {link_flags}"]
        go(module, "build", *flags, "-o", str(folder / name), package)

    return cached(f"{name}-{module_digest(module)}", build) / name
