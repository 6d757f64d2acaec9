"""gpupools catalog --fits: the types that hold a language model."""

from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gpupools.cli.errors import UsageError
from gpupools.core.base.properties import Properties
from gpupools.core.catalog.language_models import LanguageModel, LanguageModels
from gpupools.core.catalog.machines import Machine
from gpupools.core.stackfile.files import FileError, Project, StackFile
from gpupools.features.models.gpu_cards import card_of
from gpupools.features.models.precision import lacks
from gpupools.features.models.sizing import SERVERS, Launch, budget, gpus_needed
from gpupools.stack.settings import Settings


def _known_models() -> LanguageModels:
    """With those under gpupools:models in the stacks of the project here. `check` reports their faults."""
    own: dict[str, Properties] = {}
    with suppress(FileError):
        project = Project.find(Path.cwd())
        for path in project.stack_files().values() if project else ():
            own |= Settings.of(StackFile.read(path, project).config()).models
    return LanguageModels(own)


@dataclass(frozen=True)
class Wanted:
    model: LanguageModel
    launch: Launch

    @classmethod
    def of(cls, options: Namespace) -> "Wanted":
        models = _known_models()
        if (model := models.find(options.fits)) is None:
            near = models.nearest(options.fits)
            advice = (
                f"Did you mean {near}?"
                if near
                else f"Add it under gpupools:models, or use one of: {', '.join(models.names)}."
            )
            raise UsageError(f"the catalog has no model {options.fits}. {advice}")
        context = model.max_context if options.context is None else options.context
        if not 0 < context <= model.max_context:
            raise UsageError(
                f"--context must be from 1 to {model.max_context}, the most that {model.name} has."
            )
        return cls(model, Launch(options.server or "vllm", context=context))

    def on(self, machine: Machine) -> Properties | None:
        """What one replica takes of a node, where a node holds one."""
        card = card_of(machine)
        if card is None or lacks(self.model, card, self.launch):
            return None
        if (gpus := gpus_needed(self.model, card, self.launch, machine.gpu_count or 0)) is None:
            return None
        sums = budget(self.model, card, replace(self.launch, tensor=gpus))
        return {"gpusNeeded": gpus, "spareGib": round(sums.spare, 1)}

    def __str__(self) -> str:
        return (
            f"{self.model.name} on {SERVERS[self.launch.server]}, with a context of "
            f"{self.launch.context} tokens"
        )
