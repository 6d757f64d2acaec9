"""What every component does alike."""

from collections.abc import Callable, Mapping
from functools import cached_property, wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import pulumi

from gpupools.core.base.names import normalize_key, snake
from gpupools.core.base.properties import Properties, known, plain
from gpupools.core.specs.base import Spec
from gpupools.core.specs.parsing import fields_of
from gpupools.stack.notes import TOKEN

Args = Spec | Mapping[str, Any]
T = TypeVar("T")


def once_per_stack(make: Callable[[], T]) -> Callable[[], T]:
    """Cache a function's result for each running program, since one process may run several."""
    results: WeakKeyDictionary[Any, T] = WeakKeyDictionary()

    @wraps(make)
    def cached() -> T:
        stack = pulumi.runtime.get_root_resource()
        if stack not in results:
            results[stack] = make()
        return results[stack]

    return cached


@once_per_stack
def components_of_stack() -> list["Component"]:
    """Return the list to which each of this library's components adds itself."""
    return []


class Component(pulumi.ComponentResource):
    def _register(
        self,
        kind: str,
        name: str,
        note: Properties,
        opts: pulumi.ResourceOptions | None,
        verdict: pulumi.Output[None] | None = None,
    ) -> None:
        """Children wait for their parent, so none is made before a `verdict` has passed."""
        judged = note if verdict is None else verdict.apply(lambda _: note)
        super().__init__(TOKEN + kind, name, {"note": judged}, opts)
        self.resource_name, self._note = name, note
        components_of_stack().append(self)

    def _finish(self, **outputs: Any) -> None:
        self.register_outputs({"note": self._note, **outputs})

    def once(self, key: str, make: Callable[[], T]) -> T:
        """For what several workloads share, and none of them owns."""
        if key not in self.made:
            self.made[key] = make()
        shared: T = self.made[key]
        return shared

    @cached_property
    def made(self) -> dict[str, Any]:
        return {}

    def child(self, **options: Any) -> pulumi.ResourceOptions:
        """Never the caller's own options, whose aliases and import id are not a child's."""
        return pulumi.ResourceOptions(parent=self, **options)


def argument(args: Args, key: str) -> Any:
    """One argument, before validation, in any spelling."""
    given = fields_of(args)
    entries = given.items() if isinstance(given, Mapping) else ()
    return next(
        (value for written, value in entries if normalize_key(str(written)) == normalize_key(key)), None
    )


def with_kind(args: Args, default: str) -> Any:
    """The arguments, with the component's own kind where they name none."""
    given = fields_of(args)
    if isinstance(given, Mapping) and argument(args, "kind") is None:
        return {**given, "kind": default}
    return given


def apply_if_unknown(value: Properties, derive: Callable[[Properties], str]) -> pulumi.Input[str]:
    """Text derived from data that may hold Outputs: at once where it holds none."""
    return derive(value) if known(plain(value)) else pulumi.Output.from_input(value).apply(derive)


def keywords(properties: Properties) -> Properties:
    """For a provider SDK's constructor. Nested keys may stay as the engine spells them."""
    return {snake(key): value for key, value in properties.items()}


def provider_for(opts: pulumi.ResourceOptions | None, cloud: str) -> pulumi.ProviderResource | None:
    """The explicit provider that a resource with these options would use."""
    if opts is None:
        return None
    listed = opts.providers.values() if isinstance(opts.providers, Mapping) else opts.providers or ()
    inherited = opts.parent.get_provider(f"{cloud}:index:Any") if opts.parent else None
    return next((p for p in (opts.provider, *listed, inherited) if p and p.package == cloud), None)


def in_account_of(
    cluster: pulumi.Resource, cloud: str, opts: pulumi.ResourceOptions | None
) -> pulumi.ResourceOptions | None:
    """A cluster's parts belong in its account and region, wherever they are declared."""
    inherited = provider_for(pulumi.ResourceOptions(parent=cluster), cloud)
    if inherited and not provider_for(opts, cloud):
        return pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(providers=[inherited]))
    return opts
