"""Stacks whose free-form settings hold a credential in clear."""

from support import (
    config,
    pool,
)

WORD = "swordfish42"


SETTINGS = [
    (config(None, {"p": pool(overrides={"password": WORD})}), "p", "overrides.password"),
    (config({"keda": {"install": True, "values": {"a": {"token": WORD}}}}), "cluster", "keda.values.a.token"),
    (
        config({"kueue": {"values": {"env": [{"name": "HTTPS_PROXY", "value": f"http://u:{WORD}@proxy"}]}}}),
        "cluster",
        "kueue.values.env",
    ),
]
