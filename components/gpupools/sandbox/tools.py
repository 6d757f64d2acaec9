"""Finds pulumi, the Kubernetes programs and Go: on PATH, else fetched once from conda-forge into a cache."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from gpupools.sandbox import SandboxError, remark

_PULUMI = {"pulumi-core": "3.125.0", "pulumi-sdk-python": "3.125.0"}
_KUBERNETES = {"kubernetes-server": "1.34.3", "kubernetes-client": "1.34.3", "etcd": "3.4.16"}
_GO = {"go": "1.26.3"}


def tool(name: str) -> Path:
    """Return the path of a program, fetching it first if it is neither on PATH nor in the cache."""
    if found := shutil.which(name):
        return Path(found).absolute()
    if name == "go":
        return fetch(_GO) / name
    return fetch(_PULUMI if name.startswith("pulumi") else _KUBERNETES) / name


def supply_python_hosts(pulumi: Path, plugins: Path) -> None:
    """Link Pulumi's Python language and policy plugins into `plugins`, unless `pulumi` came with them.

    A `pulumi` that was built from its Go module lacks them. The plugins of another Pulumi release work with
    it.
    """
    if (pulumi.resolve().parent / "pulumi-language-python").exists():
        return
    hosts = tool("pulumi-language-python").resolve().parent
    for name in ("language-python", "analyzer-policy-python", "resource-pulumi-python"):
        link = plugins / f"{name}-v{_PULUMI['pulumi-core']}" / f"pulumi-{name}"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(hosts / link.name)


def cached(name: str, make: Callable[[Path], None]) -> Path:
    """Return the folder `name` in the user's cache, calling `make(folder)` to fill it on first use.

    A lock ensures that `make` runs once, even if several commands ask at the same time.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpupools"
    folder = cache / name
    done = folder / ".complete"
    if not done.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                make(folder)
                done.touch()
    return folder


def fetch(packages: dict[str, str]) -> Path:
    """Return the `bin` folder of conda-forge packages, given as {name: version}. Download on first use."""
    specs = [f"{name}=={version}" for name, version in packages.items()]

    def install(prefix: Path) -> None:
        remark(f"fetching {', '.join(specs)} from conda-forge into {prefix}, once")
        # In a process of its own, which Ctrl-C can stop and whose threads end with it.
        command = [sys.executable, "-m", __name__, str(prefix), *specs]
        child = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        if child.returncode:
            cause = child.stdout.strip() or f"the installer ended with status {child.returncode}"
            raise SandboxError(f"the download failed: {cause}\nMend that, or put the programs on PATH.")

    return cached(specs[0].replace("==", "-"), install) / "bin"


async def _install(prefix: Path, specs: list[str]) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    # The programs are static. Their declared dependencies would only bring a second Python.
    wanted = [
        record for record in records if any(spec.startswith(f"{record.name.normalized}=") for spec in specs)
    ]
    await rattler.install(wanted, prefix, cache_dir=prefix.parent / "packages", show_progress=True)


def _main(prefix: str, *specs: str) -> None:
    status = 0
    try:
        asyncio.run(_install(Path(prefix), list(specs)))
    except Exception as error:
        print(f"{type(error).__name__}: {error}", flush=True)
        status = 1
    # Without finalising Python, which aborts if one of rattler's threads still wants the interpreter.
    os._exit(status)


if __name__ == "__main__":
    _main(*sys.argv[1:])
