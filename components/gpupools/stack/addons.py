"""The table of the operators that gpupools installs with Helm. A new one adds its row to `ADDONS`."""

from gpupools.features.deployments.keda import KEDA
from gpupools.features.queues.kueue import KUEUE

ADDONS = {addon.name: addon for addon in (KEDA, KUEUE)}
