"""A model on the GPUs that its pod may get: the sums in words, and the smallest fix."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from gpupools.core.base.messages import count
from gpupools.core.catalog.language_models import LanguageModel
from gpupools.core.facts.stack import Facts
from gpupools.features.models.gpu_cards import Card, card_of
from gpupools.features.models.precision import lacks
from gpupools.features.models.servers import Server
from gpupools.features.models.sizing import Budget, Launch, budget, gpus_needed, holds, longest_context


@dataclass(frozen=True)
class Seat:
    """One kind of GPU in one pool."""

    pool: str
    card: Card
    most_gpus: float  # On any of the pool's nodes that have it.


@dataclass(frozen=True)
class Trial:
    server: Server
    model: LanguageModel
    seat: Seat
    facts: Facts

    @cached_property
    def sums(self) -> Budget:
        return budget(self.model, self.seat.card, self.server.launch)

    @property
    def arithmetic(self) -> str:
        sums, launch, card = self.sums, self.server.launch, self.seat.card
        gpus = launch.tensor * launch.pipeline
        on = f"each of {gpus} {card.name} GPUs" if gpus > 1 else f"one {card.name}"
        needs = f"{sums.weights:.1f} GiB of weights"
        if sums.cache:
            needs += f" + {sums.cache:.1f} GiB of cache for one context of {sums.context} tokens"
            needs += f" = {sums.weights + sums.cache:.1f} GiB"
        start = f"on {on} in {self.seat.pool}, {self.model.name} needs {needs}"
        if sums.impossible:
            share = f"{sums.most / card.most_gib:.0%} of {card.most_gib:.1f}"
            most = f"{sums.most:.1f} GiB ({share})"
            if (short := sums.weights + sums.cache - sums.most) < 0.2:
                most += f", which is {short * 1024:.0f} MiB too little"
            return f"{start}, but {self.server.title} can take at most {most}."
        left = f"That leaves {sums.spare:.1f} GiB" if sums.spare > 0 else "That leaves nothing"
        use = "activations and CUDA graphs" if launch.server == "vllm" else "the cache"
        return (
            f"{start}, of the {sums.likely:.1f} GiB that {self.server.title} likely takes. "
            f"{left} for {use}, where about {sums.margin:.2g} GiB is safe."
        )

    @property
    def fix(self) -> str:
        fixes = [*self._small_fixes(), *self._other_pools()] or list(self._two_changes())
        if not fixes:
            return (
                "Use a pool of larger GPUs, or more of them: see `gpupools catalog --fits "
                f"{self.model.name}`."
            )
        text = "; or ".join(fixes[:3])
        return f"{text[0].upper()}{text[1:]}."

    def _context(self, length: int) -> str:
        flag = self.server.flags.flag("context")
        return f"set contextLength: {length}" if self.server.is_derived else f"pass {flag} {length}"

    def _gpus(self, launch: Launch, tensor: int) -> str:
        gpus = tensor * launch.pipeline * launch.data
        flag = f"{self.server.flags.flag('tensor')} {tensor}"
        if self.server.is_derived:
            return f"set gpus: {gpus}"
        if gpus == self.server.gpus:
            return f"pass {flag}"
        return (
            f"set gpus: {gpus} and pass {flag}"
            if self.server.pod.ours
            else f"ask for {count(gpus, 'GPU')} and pass {flag}"
        )

    def _fewest(self, model: LanguageModel, seat: Seat, launch: Launch) -> int | None:
        if lacks(model, seat.card, replace(launch, version=None, dtype=None)):
            return None
        return gpus_needed(model, seat.card, launch, seat.most_gpus / launch.pipeline / launch.data)

    def _small_fixes(self) -> Iterator[str]:
        """Each is enough alone. Those that cost nothing come first."""
        model, card, launch = self.model, self.seat.card, self.server.launch
        if launch.share and launch.share < 0.9 and holds(model, card, replace(launch, share=0.9)):
            yield f"raise {self.server.flags.flag('share')} to 0.9"
        if length := longest_context(model, card, launch):
            yield self._context(length)
        if (tensor := self._fewest(model, self.seat, launch)) and not self.server.shared_gib:
            yield self._gpus(launch, tensor)
        builds = self.facts.catalog.language_models.quantised_builds(model)
        if build := next((b for b in builds if holds(b, card, launch) and not lacks(b, card, launch)), None):
            yield f"serve {build.name}"

    def _other_pools(self) -> Iterator[str]:
        launch = self.server.launch
        seats = (
            Seat(pool.name, card, machine.gpu_count or 0)
            for pool in self.facts.pools_in(self.server.pod.cluster)
            for machine in pool.machines
            if pool.name != self.seat.pool and (card := card_of(machine))
        )
        options = [
            (tensor, seat.pool) for seat in seats if (tensor := self._fewest(self.model, seat, launch))
        ]
        if options:
            tensor, pool = min(options)
            is_same = tensor == launch.tensor or self.server.is_derived
            yield f"use the pool {pool}" + ("" if is_same else f", and there {self._gpus(launch, tensor)}")

    def _two_changes(self) -> Iterator[str]:
        """Where no one change is enough: more GPUs with a shorter context or a quantised build."""
        launch = self.server.launch
        short = replace(launch, context=min(8192, launch.context or self.model.max_context))
        for model in (self.model, *self.facts.catalog.language_models.quantised_builds(self.model)):
            if tensor := self._fewest(model, self.seat, short):
                wider = replace(launch, tensor=tensor)
                steps = [] if model is self.model else [f"serve {model.name}"]
                steps += [] if tensor == launch.tensor else [self._gpus(launch, tensor)]
                if not holds(model, self.seat.card, wider):
                    steps.append(self._context(longest_context(model, self.seat.card, wider) or 2048))
                yield ", and ".join(steps)
                return
        if larger := self._larger_node():
            yield larger

    def _larger_node(self) -> str | None:
        """The type with the least GPU memory that holds it, among those that the region sells."""
        pool = next(pool for pool in self.facts.pools if pool.name == self.seat.pool)
        catalog, launch = self.facts.catalog, self.server.launch
        usable = catalog.usable(
            pool.cloud, auto_mode=pool.intelligent, excluded=self.facts.policy.excluded_families
        )
        options = [
            (tensor * card.most_gib, tensor, card.name)
            for machine in usable
            if (card := card_of(machine))
            and card.capability
            and (tensor := self._fewest(self.model, Seat("", card, machine.gpu_count or 0), launch))
        ]
        if not options:
            return None
        _, tensor, name = min(options, key=lambda option: (option[2] != self.seat.card.name, option))
        return (
            f"use a pool whose nodes have {count(tensor, name + ' GPU')}; "
            f"`gpupools catalog --fits {self.model.name}` lists every type that holds it"
        )
