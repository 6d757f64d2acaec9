"""Follows a tutorial as its reader would: its files are written, and its commands run, in order."""

import re
import subprocess

from support import ROOT
from support.crashes import has_crashed

TUTORIALS = {page.stem.removeprefix("tutorial-"): page for page in sorted(ROOT.glob("docs/tutorial-*.md"))}


def code_blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M)


def file_of(language, block):
    """The file that a block is the whole of, if any."""
    if language == "yaml" and block.startswith("config:"):
        return "Pulumi.dev.yaml"
    named = re.match(r"# (\S+\.(py|yaml))\n", block)
    return named and named[1]


def follow(page, folder, environment, *, only=""):
    """Runs the commands that start with `only`. Returns them."""
    ran = []
    for language, block in code_blocks(page):
        if file := file_of(language, block):
            (folder / file).write_text(block)
        for line in block.splitlines() if language == "sh" else ():
            if line.startswith(only):
                options = {"cwd": folder, "env": environment, "stdin": subprocess.DEVNULL, "timeout": 900}
                result = subprocess.run(line, shell=True, capture_output=True, text=True, **options)
                said = f"{line}\n{result.stdout}{result.stderr}"
                assert bool(result.returncode) == line.endswith("# fails") and not has_crashed(result), said
                ran.append(line)
    return ran
