"""Lists the prefixes of well-known API tokens (hf_, sk-), and tells tokens from names that start alike.

credentials.py reports a token that is written in clear, and redaction.py hides a token in a message. Both
take their prefixes from here, but each sets its own minimum length for a token, since reporting an innocent
word does more harm than hiding it.
"""

import re

_TOKEN_PREFIXES = {
    "Hugging Face": "hf_",
    "GitHub": "gh[opsu]_|github_pat_",
    "GitLab": "glpat-",
    "NVIDIA": "nvapi-",
    "OpenAI, and the APIs that follow it": "sk-",
    "Slack": "xox[bp]-",
}
_ACCESS_KEY_PREFIXES = {"Alibaba Cloud": "LTAI", "AWS": "AKIA"}

# Each is a regular expression without a capturing group.
TOKEN_PREFIX = f"(?:{'|'.join(_TOKEN_PREFIXES.values())})"
ACCESS_KEY_PREFIX = f"(?:{'|'.join(_ACCESS_KEY_PREFIXES.values())})"
JWT_PREFIX = "eyJ"  # The start of a JSON object, in base64.
# A GitLab token is so short that it can look like words by chance, so its prefix and length alone decide.
GITLAB_TOKEN = _TOKEN_PREFIXES["GitLab"] + r"[\w-]{20,}"

_LONG_RUN = re.compile(r"[A-Za-z0-9]{10,}")
# Three letters that are not all hexadecimal digits.
_WORD = re.compile(r"(?![a-f]{3})[a-z]{3}", re.IGNORECASE)
_ONE_CASE_OR_CAMEL_CASE = re.compile(r"[a-z0-9]+|[A-Z]{1,15}|[a-z]*(?:[A-Z][a-z]{2,}|[A-Z]?[0-9])+")


def _is_run_of_words(run: str) -> bool:
    # Generated keys that use a single letter case have at least 32 characters.
    longest = 31 if run.isalpha() else 20
    if len(run) > longest or not _ONE_CASE_OR_CAMEL_CASE.fullmatch(run):
        return False
    is_short = len(run) < 16  # It may be a timestamp, or the hash that ends a generated name.
    return is_short or (bool(_WORD.search(run)) and len(re.findall(r"[0-9]+", run)) <= 2)


def reads_as_words(text: str) -> bool:
    """Return whether text looks like a name that a person wrote, rather than a generated key.

    It must have a word in it, and no run of letters and digits that is too long to be a few words and
    numbers, or that switches letter case at random.
    """
    return bool(_WORD.search(text)) and all(map(_is_run_of_words, _LONG_RUN.findall(text)))


def is_ordinary_name(text: str) -> bool:
    """Return whether text has a token's prefix but is only a name, as "sk-classifier" is.

    It is a name if what follows the prefix passes `reads_as_words`. Text without such a prefix gives False.
    """
    prefix = re.match(TOKEN_PREFIX, text)
    if not prefix or re.match(GITLAB_TOKEN, text):
        return False
    return reads_as_words(text[prefix.end() :])
