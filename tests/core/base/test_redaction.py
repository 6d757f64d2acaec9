"""Messages hide tokens, and show names that only begin as tokens do."""

import random
import string

import pytest

from gpupools.core.base.credentials import spans_in
from gpupools.core.base.redaction import masked, shown, shown_key
from support import config, deployment, findings, job, message, pool

NAMES = [
    "sk-classifier",
    "sk-embeddings-v2",
    "sk-internationalization",
    "sk-documentclassification",
    "sk-resnet50large",
    "sk-stablediffusion3",
    "sk-classifier-5d8f7c9b4d",
    "sk-train-20241231120000",
    "sk-vLLM-embeddings",
    "team-sk-classifier",
    "hf_transformers",
    "hf_SentenceTransformers",
    "hf_BertLargeV2",
    "ghs_monitoring",
    "github_pat_validation",
    "glpat-autoscaler",
    "nvapi-benchmarks",
    "xoxb-notifications",
    "LTAI-inference-pool",
    "AKIA_training_pool",
]

ALPHANUMERIC = string.ascii_letters + string.digits
URL_SAFE = ALPHANUMERIC + "-_"
# A prefix, then the alphabet and the length of what follows it.
TOKEN_FORMS = [
    ("hf_", string.ascii_letters, 34),
    *((f"gh{kind}_", ALPHANUMERIC, 36) for kind in "opsu"),
    ("github_pat_", ALPHANUMERIC + "_", 82),
    ("glpat-", URL_SAFE, 20),
    ("nvapi-", URL_SAFE, 64),
    ("sk-", ALPHANUMERIC, 48),
    ("sk-", "0123456789abcdef", 32),
    ("sk-proj-", URL_SAFE, 156),
    ("sk-ant-api03-", URL_SAFE, 95),
    *((f"xox{kind}-1234567890-1234567890123-", ALPHANUMERIC, 24) for kind in "bp"),
    ("LTAI", ALPHANUMERIC, 20),
    ("AKIA", string.ascii_uppercase + "234567", 16),
    ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.", URL_SAFE, 43),
]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_that_begins_as_a_token_does_is_shown(name):
    assert masked(f"Raise maxNodes of {name} to 3.") == f"Raise maxNodes of {name} to 3."
    assert shown_key(name) == name
    assert not spans_in(name)


@pytest.mark.parametrize(("prefix", "alphabet", "length"), TOKEN_FORMS)
def test_every_issuers_tokens_are_hidden_whole(prefix, alphabet, length):
    rng = random.Random(7)
    for _ in range(500):
        token = prefix + "".join(rng.choices(alphabet, k=length))
        assert masked(f"no pool is named {token} here") == "no pool is named … here", token
        assert shown(token) == "…", token


@pytest.mark.parametrize("key", ["sk-1234567890", "sk-abc123def456", "sk-Zq8Xk41PmT", "sk-" + "x" * 32])
def test_a_short_or_home_made_key_is_hidden_too(key):
    assert masked(key) == "…"


@pytest.mark.parametrize("name", ["sk-classifier", "sk-embeddings-v2", "hf_transformers"])
def test_advice_names_the_pool(name):
    values = config(pools={name: pool(maxNodes=2)}, workloads={"w": deployment(replicas=3)})
    assert f"maxNodes of {name} to 3" in message(values, "exceeds-capacity")


@pytest.mark.parametrize(
    ("section", "entry"),
    [("pools", pool()), ("workloads", job()), ("namespaces", {}), ("storage", {"nas": {}})],
)
@pytest.mark.parametrize("name", ["sk-classifier", "sk-resnet50v2large", "qwen25coder7b"])
def test_a_config_error_names_its_entry(section, entry, name):
    found = findings(config(**{section: {name: {**entry, "colour": "red"}}}))
    assert [finding.target for finding in found if finding.rule == "invalid-config"] == [name]


@pytest.mark.parametrize("name", ["Zq8Xk41PmT7v", "0a1b" * 8, "sk-" + "x" * 32, "user:swordfish@host"])
def test_a_config_error_hides_a_secret_that_is_typed_as_a_name(name):
    found = findings(config(pools={name: pool(colour="red")}))
    errors = [str(finding) for finding in found if finding.rule == "invalid-config"]
    assert errors and name not in str(errors)


def test_a_workloads_name_is_not_reported_as_a_credential():
    assert findings(config(workloads={"sk-documentclassification": deployment(port=80)})) == []
