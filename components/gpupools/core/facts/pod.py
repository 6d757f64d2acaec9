"""What rules know of a workload's pods."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gpupools.core.base.properties import Properties
from gpupools.core.kube.selectors import Requirement


class Toleration(NamedTuple):
    """One item of a pod's `tolerations`. A field that is left out is an empty string."""

    key: str
    operator: str
    value: str
    effect: str


class Needs(NamedTuple):
    """What a pod asks of one node. Many pods have equal needs, so answers are cached by its fields."""

    requests: tuple[tuple[str, int], ...] = ()
    selector: tuple[Requirement, ...] = ()  # Of `nodeSelector`: all must hold.
    terms: tuple[tuple[Requirement, ...], ...] | None = None  # Of node affinity: any one will do.
    tolerations: tuple[Toleration, ...] = ()
    labels: tuple[tuple[str, str], ...] = ()  # Those with a domain, which a cloud may read.
    unknown: frozenset[str] = frozenset()  # The parts that keep any node from being a sure fit.

    @property
    def usable_terms(self) -> list[tuple[Requirement, ...]]:
        """The node affinity terms, of which one must hold. Kubernetes lets an empty term match no node."""
        return [()] if self.terms is None else [term for term in self.terms if term]


@dataclass(frozen=True, eq=False)
class Pod:
    """A pod template, and how many of it run. A workload may have several, which share its name."""

    name: str
    cluster: str | None
    kind: str  # The workload's, such as Deployment or PyTorchJob.
    needs: Needs
    replicas: int | None = 1  # None is unknown until the update.
    # No pod does useful work until all run, with those of the workload's other templates that say so too.
    together: bool = False
    one_per_node: bool = False  # It has anti-affinity to its own pods, by hostname.
    shared_label: str | None = None  # All pods run where this node label has one value.
    needs_spare: bool = False  # A rollout starts a new pod before it stops an old one.
    images: tuple[str, ...] = ()
    ends_on_preemption: bool = False
    has_ttl: bool = False
    keeps_placement: bool = False  # Once it exists, it ignores later changes to the pools.
    never_placed: tuple[str, ...] = ()  # Why no node would take it, whatever the pools' sizes.
    unsupported: tuple[str, ...] = ()  # Why its platform would refuse what it uses.
    namespace: str = "default"
    ours: bool = False  # A component made it, so advice can name config keys.
    # The pod's metadata and spec, parts of which may be UNKNOWN.
    template: Properties = field(default_factory=dict)
    role: str = ""  # Which of the workload's templates this is, such as Worker.
    count_field: str = ""  # Where the manifest sets the number of pods, for advice about a raw resource.
    least: int = 0  # Where not all must run together: the fewest that are of any use, such as one group.
    most: int | None = None  # Where the workload's own controller may add pods.
    finishes: bool = False  # It runs to an end, as a Job does.
    unjudged: str | None = None  # Why no pool can be matched to it. `placements` leaves it out.
    overflows: bool = False  # What the pools cannot hold may run on virtual nodes.

    @property
    def workload(self) -> tuple[str | None, str, str, str]:
        """The identity of its workload, which is the same for all of that workload's templates."""
        return self.cluster, self.namespace, self.kind, self.name
