"""Explains why a model is short of GPU memory, and searches for the smallest changes that make it fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpupools.core.base.messages import count
from gpupools.core.catalog.language_models import LanguageModel
from gpupools.core.facts.stack import Facts
from gpupools.features.models.gpu_cards import card_of
from gpupools.features.models.placed_servers import PoolGpu
from gpupools.features.models.precision import incompatibilities
from gpupools.features.models.server_containers import Server
from gpupools.features.models.sizing import (
    ServerSettings,
    estimate_memory,
    gpus_needed,
    holds,
    longest_context,
)


@dataclass(frozen=True)
class MemoryAdvice:
    """Writes the message for a model that is short of memory on one kind of GPU."""

    server: Server
    model: LanguageModel
    gpu: PoolGpu
    facts: Facts

    def sums(self) -> str:
        """Return sentences that compare the GPU memory that the model needs with what the server can use."""
        settings, card, title = self.server.settings, self.gpu.card, self.server.title
        estimate = estimate_memory(self.model, card, settings)
        total, gpus = estimate.weights + estimate.cache, settings.tensor * settings.pipeline
        where = f"each of {gpus} {card.name} GPUs" if gpus > 1 else f"one {card.name}"
        needs = f"on {where} in {self.gpu.pool}, {self.model.name} needs "
        needs += f"{estimate.weights:.1f} GiB of weights"
        if estimate.cache:
            needs += f" + {estimate.cache:.1f} GiB of cache for one context of {estimate.context} tokens"
            needs += f" = {total:.1f} GiB"
        if estimate.cannot_fit:
            limit = estimate.highest_limit
            most = f"{limit:.1f} GiB ({limit / card.most_gib:.0%} of {card.most_gib:.1f})"
            # Rounded to a tenth, the two figures could look equal.
            if (short := total - limit) < 0.2:
                most += f", which is {short * 1024:.0f} MiB too little"
            return f"{needs}, but {title} can take at most {most}."
        left = f"{estimate.spare:.1f} GiB" if estimate.spare > 0 else "nothing"
        use = "activations and CUDA graphs" if settings.server == "vllm" else "the cache"
        return (
            f"{needs}, of the {estimate.likely_limit:.1f} GiB that {title} likely takes. "
            f"That leaves {left} for {use}, where about {estimate.margin:.2g} GiB is safe."
        )

    def fixes(self) -> str:
        """Return a sentence that offers up to three alternative ways to make the model fit."""
        fixes = [*self._single_changes(), *self._other_pool()] or list(self._larger_changes())
        if not fixes:
            command = f"gpupools catalog --fits {self.model.name}"
            return f"Use a pool of larger GPUs, or more of them: see `{command}`."
        text = "; or ".join(fixes[:3])
        return f"{text[0].upper()}{text[1:]}."

    def _how_to_set_context(self, length: int) -> str:
        flag = self.server.flags.flag("context")
        return f"set contextLength: {length}" if self.server.is_derived else f"pass {flag} {length}"

    def _how_to_set_gpus(self, settings: ServerSettings, tensor: int) -> str:
        gpus = tensor * settings.pipeline * settings.data
        flag = f"{self.server.flags.flag('tensor')} {tensor}"
        if self.server.is_derived:
            return f"set gpus: {gpus}"
        if gpus == self.server.gpus:
            return f"pass {flag}"
        return f"{self.server.how_to_request(gpus)} and pass {flag}"

    def _fewest_shards(self, model: LanguageModel, gpu: PoolGpu, settings: ServerSettings) -> int | None:
        """Return the smallest tensor-parallel size at which `model` fits on one node with `gpu`, or None."""
        if incompatibilities(model, gpu.card, replace(settings, version=None, dtype=None)):
            return None
        return gpus_needed(model, gpu.card, settings, gpu.most_per_node / settings.pipeline / settings.data)

    def _single_changes(self) -> Iterator[str]:
        """Yield advice for each single change that makes the model fit in its present pool.

        In order, they are a higher memory fraction, a shorter context, more GPUs, and a quantised build.
        """
        model, card, settings = self.model, self.gpu.card, self.server.settings
        is_low = settings.memory_fraction and settings.memory_fraction < 0.9
        if is_low and holds(model, card, replace(settings, memory_fraction=0.9)):
            yield f"raise {self.server.flags.flag('memory_fraction')} to 0.9"
        if length := longest_context(model, card, settings):
            yield self._how_to_set_context(length)
        if (tensor := self._fewest_shards(model, self.gpu, settings)) and not self.server.shared_gib:
            yield self._how_to_set_gpus(settings, tensor)
        for build in self.facts.catalog.language_models.quantised_builds(model):
            if holds(build, card, settings) and not incompatibilities(build, card, settings):
                yield f"serve {build.name}"
                return

    def _other_pool(self) -> Iterator[str]:
        """Yield advice to move to another pool: the one that holds the model on the fewest GPUs, if any."""
        settings = self.server.settings
        other_gpus = (
            PoolGpu(pool.name, card, machine.gpu_count or 0)
            for pool in self.facts.pools_in(self.server.pod.cluster)
            for machine in pool.machines
            if pool.name != self.gpu.pool and (card := card_of(machine))
        )
        options = [
            (tensor, gpu.pool)
            for gpu in other_gpus
            if (tensor := self._fewest_shards(self.model, gpu, settings))
        ]
        if options:
            tensor, pool = min(options)
            advice = f"use the pool {pool}"
            # A derived server gets the right number of GPUs by itself.
            if tensor != settings.tensor and not self.server.is_derived:
                advice += f", and there {self._how_to_set_gpus(settings, tensor)}"
            yield advice

    def _larger_changes(self) -> Iterator[str]:
        """Yield one piece of advice for a model that no single change makes fit.

        It combines more GPUs, a shorter context and a quantised build, as needed. If that is not enough
        either, it suggests a pool of another instance type.
        """
        settings = self.server.settings
        short = replace(settings, context=min(8192, settings.context or self.model.max_context))
        for model in (self.model, *self.facts.catalog.language_models.quantised_builds(self.model)):
            if tensor := self._fewest_shards(model, self.gpu, short):
                wider = replace(settings, tensor=tensor)
                steps = [] if model is self.model else [f"serve {model.name}"]
                steps += [] if tensor == settings.tensor else [self._how_to_set_gpus(settings, tensor)]
                if not holds(model, self.gpu.card, wider):
                    length = longest_context(model, self.gpu.card, wider) or 2048
                    steps.append(self._how_to_set_context(length))
                yield ", and ".join(steps)
                return
        if larger := self._larger_node():
            yield larger

    def _larger_node(self) -> str | None:
        """Return advice to use a pool with other nodes, or None if no type in the catalog holds the model.

        It prefers the present pool's GPU model, and then the least total GPU memory.
        """
        pool = next(pool for pool in self.facts.pools if pool.name == self.gpu.pool)
        catalog, settings = self.facts.catalog, self.server.settings
        usable = catalog.usable(
            pool.cloud, auto_mode=pool.intelligent, excluded=self.facts.policy.excluded_families
        )
        options = []
        for machine in usable:
            card = card_of(machine)
            if card is None or not card.capability:
                continue
            if tensor := self._fewest_shards(self.model, PoolGpu("", card, machine.gpu_count or 0), settings):
                is_other_model = card.name != self.gpu.card.name
                options.append((is_other_model, tensor * card.most_gib, tensor, card.name))
        if not options:
            return None
        _, _, tensor, name = min(options)
        return (
            f"use a pool whose nodes have {count(tensor, name + ' GPU')}; "
            f"`gpupools catalog --fits {self.model.name}` lists every type that holds it"
        )
