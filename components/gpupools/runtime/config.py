"""The running program's stack config."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pulumi
from pulumi.runtime.config import CONFIG, get_config_env, is_config_secret

from gpupools.core.base.names import normalize_key
from gpupools.core.stackfile.config import NAMESPACE, StackConfig, stack_config
from gpupools.core.stackfile.files import FileError, Project, StackFile
from gpupools.runtime.project import running_project_root


def engine_config() -> StackConfig:
    # pulumi.Config cannot list keys, and a misspelt one must be reported.
    values = {**get_config_env(), **CONFIG.get()}
    return stack_config(values, filter(is_config_secret, values), running_project_root())


def matching_file(config: StackConfig) -> StackFile | None:
    """The stack file, if it is what the engine read. It adds lines, and spellings such as 1.30."""
    with suppress(OSError, FileError):
        project = Project.find(Path.cwd())
        if project and (path := project.stack_files().get(pulumi.get_stack().rpartition("/")[2])):
            file = StackFile.read(path, project)
            if _comparable(file.config()) == _comparable(config):
                return file
    return None


def _comparable(config: StackConfig) -> tuple[object, ...]:
    sections, secrets = dict(config.sections), config.sections.get("secrets")
    sections["secrets"] = sorted(secrets) if isinstance(secrets, dict) else None
    return sections, config.regions, config.withheld


def secret(name: str) -> pulumi.Output[Any]:
    keys = [key for key in engine_config().keys if normalize_key(key) == f"{NAMESPACE}:secrets"]
    namespace, _, key = keys[0].partition(":")
    return pulumi.Config(namespace).require_secret_object(key).apply(lambda secrets: str(secrets[name]))
