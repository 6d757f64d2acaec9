"""The prefixes with which issuers mark their tokens, and how to tell a token from a name that has one.

credentials.py reports a token that is written in clear, and redaction.py hides one in a message. Both take
their prefixes from here. Each has its own least length, since a false report costs more than a hidden word.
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
# These are so short that one can read as words by chance, so they are known by their length.
GITLAB_TOKEN = _TOKEN_PREFIXES["GitLab"] + r"[\w-]{20,}"

_LONG_RUN = re.compile(r"[A-Za-z0-9]{10,}")
# Three letters that are not all hexadecimal digits.
_WORD = re.compile(r"(?![a-f]{3})[a-z]{3}", re.IGNORECASE)
_ONE_CASE_OR_CAMEL_CASE = re.compile(r"[a-z0-9]+|[A-Z]{1,15}|[a-z]*(?:[A-Z][a-z]{2,}|[A-Z]?[0-9])+")


def _is_run_of_words(run: str) -> bool:
    # The shortest keys in one letter case have 32 characters.
    longest = 31 if run.isalpha() else 20
    if len(run) > longest or not _ONE_CASE_OR_CAMEL_CASE.fullmatch(run):
        return False
    is_short = len(run) < 16  # It may be a timestamp, or the hash that ends a generated name.
    return is_short or (bool(_WORD.search(run)) and len(re.findall(r"[0-9]+", run)) <= 2)


def reads_as_words(text: str) -> bool:
    """Return whether text has a word, and no long run of letters and digits that looks generated.

    A generated run is too long for a few words and numbers, or switches letter case at random.
    """
    return bool(_WORD.search(text)) and all(map(_is_run_of_words, _LONG_RUN.findall(text)))


def is_ordinary_name(text: str) -> bool:
    """Return whether text that starts with a token's prefix is only a name, as sk-classifier is.

    After its prefix, a name has a word, and each of its long runs of letters and digits reads as words. A
    generated token has a run that is too long for that, or that switches letter case at random.
    """
    prefix = re.match(TOKEN_PREFIX, text)
    if not prefix or re.match(GITLAB_TOKEN, text):
        return False
    return reads_as_words(text[prefix.end() :])
