"""Holds `StoredPool`, by which a platform learns what a pool was before the running update."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from gpupools.core.base.properties import Properties


class StoredPool(NamedTuple):
    """A pool as the stack's state has it."""

    inputs: Properties  # What its provider was last sent.
    choices: Properties  # What `Platform.pool_choices` returned then. Releases 0.1 and 0.2 recorded none.


# Returns a cluster's stored pools by name. It is a function because the state is read in the background.
StoredPools = Callable[[], Mapping[str, StoredPool]]
