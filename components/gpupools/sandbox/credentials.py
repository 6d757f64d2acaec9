"""Withholds the user's credentials from the programs that the sandbox starts.

No list of clouds is complete, so an environment variable is passed on only if its prefix, the words of its
name and its value all look harmless. A doubtful variable is withheld, unless the user names it in
GPUPOOLS_SANDBOX_ENV.
"""

import os
import re
from typing import Any

from gpupools.core.base.properties import Properties

_ASKED_FOR = "GPUPOOLS_SANDBOX_ENV"
# These would point the engine, a provider or kubectl at a real backend or cluster.
_REDIRECTING = re.compile(r"PULUMI_|KUBECONFIG$|KUBERNETES_|HELM_(KUBE|DRIVER|NAMESPACE)")
# Programs need these, although a folder's name may look random, and a proxy's address may hold its login.
_NEEDED = re.compile(
    r"(DYLD_LIBRARY_|LD_LIBRARY_)?PATH|HOME|USER|LOGNAME|(OLD)?PWD|TMPDIR|XDG_\w+_(HOME|DIRS?)|LS_COLORS"
    r"|PYTHON[A-Z]*|VIRTUAL_ENV|CONDA_PREFIX|(HTTPS?|ALL|NO)_PROXY"
    r"|\w*(SSL_CERT_(FILE|DIR)|CA_BUNDLE|CA_CERTS(_FILE)?|SSL_CAINFO|SSL_ROOTS_FILE_PATH)"
)
# Beside keys, a cloud's variables name the profiles, roles and files that lead to keys.
_CLOUD = re.compile(
    r"ALI(BABA|CLOUD|YUN)|HUAWEI|TENCENT|VOLCENGINE|AZURE|GOOGLE|CLOUDSDK|CLOUDFLARE|DIGITALOCEAN"
    r"|(OSS|OBS|HW|HWC|OS|AWS|S3|ARM|GCP|GCLOUD|OCI|VAULT|RCLONE)(_|$)"
)
_REGION = re.compile(r"_REGION(_ID|_NAME)?$")
_SECRET_WORD = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|(KEYS?|KEYID|TOKEN|AUTH)(?![A-Z])"
    r"|(?<![A-Z])(AK|SK|AKSK|STS|SAS|PAT|PASS|PWD|CREDS?|COOKIE)(?![A-Z])"
)
# Generated text, base64, a UUID, or a login within an address.
_SECRET_VALUE = re.compile(r"[A-Za-z0-9]{16}|[A-Za-z0-9+/]{40}|[-0-9a-fA-F]{36}|://[^/\s]*@")


def _passes(name: str, value: str) -> bool:
    """Return whether an environment variable is safe to pass to a child process."""
    if _REDIRECTING.match(name):
        return False
    if name in re.split(r"[,\s]+", os.environ.get(_ASKED_FOR, "")) or _NEEDED.fullmatch(name.upper()):
        return True
    is_clouds = _CLOUD.match(name.upper()) and not _REGION.search(name.upper())
    return not (is_clouds or _SECRET_WORD.search(name.upper()) or _SECRET_VALUE.search(value))


def harmless_variables() -> dict[str, str]:
    """Return this process's environment, without the variables that may hold or lead to credentials.

    Variables that could point a child process at a real backend or cluster are left out too.
    """
    return {name: value for name, value in os.environ.items() if _passes(name, value)}


def withheld_notice() -> str | None:
    """Return a message that counts the variables withheld as possible credentials, or None if none was.

    The message also says how to pass a variable on, in case the user's program needs it.
    """
    count = sum(not _REDIRECTING.match(name) for name in os.environ.keys() - harmless_variables().keys())
    notice = f"variables withheld as possible credentials: {count}. To pass one, name it in {_ASKED_FOR}"
    return notice if count else None


def without_cloud_keys(config: Properties, project: str) -> Properties:
    """Return Pulumi config with each plain-text cloud credential replaced by a placeholder.

    An example is `alicloud:secretKey`. Keys in the namespace of the user's `project` are left alone.
    """

    def is_cloud_key(key: str, value: Any) -> bool:
        namespace, _, name = key.partition(":")
        # A project file may hold the text under value:.
        text = value.get("value") if isinstance(value, dict) else value
        is_clouds = namespace != project and _CLOUD.match(namespace.upper().partition("-")[0])
        # Flags such as skipCredentialsValidation are no keys, and a provider would refuse other text there.
        is_text = isinstance(text, str) and text not in ("true", "false")
        return bool(is_clouds and is_text and _SECRET_WORD.search(name.upper()))

    return {key: "sandbox-placeholder" if is_cloud_key(key, v) else v for key, v in config.items()}
