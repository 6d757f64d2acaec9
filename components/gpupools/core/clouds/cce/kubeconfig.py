"""Makes the kubeconfig that CCE issues verify the API server's certificate."""

import json

import yaml

from gpupools.core.base.properties import at, items_at

_UNVERIFIED, _VERIFIED = "external", "externalTLSVerify"


def verifying_tls(kubeconfig: str) -> str:
    """Return the kubeconfig with a current context that verifies the API server's certificate.

    A cluster with a public address starts in the context `external`, which skips that check.
    """
    config = yaml.safe_load(kubeconfig or "")
    names = [at(context, "name") for context in items_at(config, "contexts")]
    if at(config, "current-context") != _UNVERIFIED or _VERIFIED not in names:
        return kubeconfig
    return json.dumps({**config, "current-context": _VERIFIED})
