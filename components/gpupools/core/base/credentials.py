"""Finds credentials in a user's text, by the name before them (TOKEN=…) or by their own form (hf_…).

No regular expression here reads a character more than a bounded number of times, so no text can make the
search slow.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from gpupools.core.base.properties import UNKNOWN
from gpupools.core.base.tokens import ACCESS_KEY_PREFIX, JWT_PREFIX, TOKEN_PREFIX, is_ordinary_name

Span = tuple[int, int]

_HINT = re.compile(r"token|secret|pass|pwd|key|credential", re.IGNORECASE)
_PASSWORDS = ("password", "passwd", "passphrase")
# Words that mark a following `key` as a credential, as in API_KEY.
_SECRET_KEYS = frozenset(
    "access account admin api app auth client consumer encryption license master private secret shared "
    "signing subscription".split()
)
# Words that make a following `token` or `secret` harmless. EOS_TOKEN is a language model's token, and
# `pullSecret` holds the name of a Kubernetes Secret.
_NOT_SECRET = frozenset(
    "bos cls end eos eot first image last mask max new next pad padding per sep special start stop unk "
    "cert certificate credentials existing password pull tls token".split()
)
# A name that starts with one of these is an on/off setting, as in USE_TOKEN.
_SWITCHES = frozenset("allow ask disable enable no require show skip use with without".split())
_PLACEHOLDERS = frozenset("true false yes no on off none null auto empty dummy unused".split())
_FILE_SUFFIXES = (".json", ".yaml", ".yml", ".pem", ".key", ".txt")
_OBJECT_NAME = re.compile(r"[a-z]+|[a-z0-9]+[-./_][-./_a-z0-9]+|[A-Z]+_[A-Z_]+")
_SIGNATURES = ("sig", "signature", "x-amz-signature", "x-goog-signature", "x-oss-signature")

# Credentials that their own form gives away.
_MARKED = re.compile(
    rf"(?<![\w-])(?:{TOKEN_PREFIX}(?=[\w-]{{0,40}}[A-Za-z0-9]{{16}})[\w-]+"
    rf"|{ACCESS_KEY_PREFIX}[A-Za-z0-9]{{12,}}"
    rf"|{JWT_PREFIX}[\w-]{{10,}}\.{JWT_PREFIX}[\w.-]+)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)"
)
# A password in a URL, an Authorization header, and curl's --user. Each captures only the credential.
_IN_CONTEXT = re.compile(
    r"://[^\s/@:]*:([^\s/\"]+)@"
    r"|(?i:authorization)[\"']?: ?[\"']?(?i:bearer|basic|token) ([^\s\"']+)"
    r"|\bcurl\b[^\n|;&]{0,200}? (?:-u|--user) [\"']?[^\s:]{1,80}:([^\s\"']+)"
)
_NAME = r"[-\w.]{1,80}"
_NAMING = re.compile(
    rf"(?<![-\w.])(?:({_NAME})=|(-{_NAME})(?:[ \t]|\\\r?\n)+)"  # NAME=value, and --name value.
    rf"|(?:^[ \t]{{0,40}}|[\"'](?={_NAME}[\"']|[Xx]-))({_NAME})[\"']? ?[:=] ?",  # A setting, or a header.
    re.MULTILINE,
)
_VALUE = re.compile(r"\"([^\"\n]*)\"|'([^'\n]*)'|([^\s\"';&|,]*)")


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name[-80:])]


def _is_mixed(value: str) -> bool:
    """Return whether a value has a run of 16 or more characters that mixes lower case, capitals and digits.

    A generated key usually has such a run. A word or a hexadecimal digest does not.
    """
    runs = re.findall(r"[A-Za-z0-9+]{16,}", value)
    return any(all(re.search(kind, run) for kind in ("[a-z]", "[A-Z]", "[0-9]")) for run in runs)


def _is_literal(value: str) -> bool:
    """Return whether text is a literal value, and not a placeholder, a reference ($TOKEN) or a file path."""
    if not value.strip() or value.lower() in _PLACEHOLDERS or value.startswith(("$", "<", "`", "--")):
        return False
    if any(mark in value for mark in ("$(", "${", "{{", UNKNOWN)):
        return False
    return _is_mixed(value) or not (
        value.startswith(("/", "./", "../", "~/")) or value.endswith(_FILE_SUFFIXES)
    )


def _is_named_credential(name: str, value: str) -> bool:
    """Return whether `value` is a credential, given the `name` of the variable, flag or field that holds it.

    For example, a literal value of HF_TOKEN is a credential, and a value of EOS_TOKEN is not.
    """
    words = _words(name) if _HINT.search(name) else []
    if not words or words[0] in _SWITCHES or not _is_literal(value):
        return False
    before, last = ["", *words][-2:]
    if last.endswith(_PASSWORDS) or last == "pwd":
        return True
    if "://" in value or (value.isdigit() and len(value) < 6):
        return False
    # Charts and operators use these fields for the name of a Secret, or of a key in one.
    is_field = (last == "secret" and before not in _SECRET_KEYS) or name.endswith("ecretKey")
    if is_field and not name.isupper() and _OBJECT_NAME.fullmatch(value):
        return False
    if last.endswith(("token", "secret")) or (last == "pass" and name.isupper()):
        return before not in _NOT_SECRET
    if last.endswith(("key", "keys")):
        kind_of_key = last.removesuffix("s").removesuffix("key") or before
        return kind_of_key in _SECRET_KEYS or _is_mixed(value)
    has_secret_word = bool({"token", "secret", "credential", "credentials", *_PASSWORDS} & set(words))
    return has_secret_word and _is_mixed(value)


def _after_names(text: str) -> Iterator[Span]:
    """Yield the (start, end) offsets of each credential after a name, as in TOKEN=… or --password …."""
    position = 0
    while naming := _NAMING.search(text, position):
        name, position = naming[naming.lastindex or 0], naming.end()
        is_signature = name.lower() in _SIGNATURES and text[naming.start() - 1] in "?&"
        if not (is_signature or _HINT.search(name)) or text.startswith("-", position):
            continue
        value = _VALUE.match(text, position)
        assert value and value.lastindex
        written = value[value.lastindex]
        # Without quotes, brackets are a program's own code, as in login(token=os.environ[…]).
        is_code = value.lastindex == 3 and re.search(r"[][(){}]", written)
        if not is_code and (_is_literal(written) if is_signature else _is_named_credential(name, written)):
            yield value.span(value.lastindex)
        position = value.end()


# Cached, since a stack's manifests repeat most of their strings.
@lru_cache(maxsize=4096)
def spans_in(text: str, name: str = "") -> Sequence[Span]:
    """Return the (start, end) offsets of each credential in `text`.

    If the text is the value of a variable, flag or field, pass that `name` too: under a name such as
    DB_PASSWORD, the whole text counts as a credential.
    """
    if _is_named_credential(name, text):
        return [(0, len(text))]
    in_context = ((found, found.lastindex or 0) for found in _IN_CONTEXT.finditer(text))
    return [
        *(found.span() for found in _MARKED.finditer(text) if not is_ordinary_name(found[0])),
        *(found.span(group) for found, group in in_context if _is_literal(found[group])),
        *_after_names(text),
    ]


def spans_in_words(words: Sequence[str]) -> Iterator[Sequence[Span]]:
    """Yield, for each word of a command line, the (start, end) offsets of the credentials in that word.

    A word that follows a flag is judged as that flag's value, as in ["--password", "hunter2"].
    """
    flag, values = "", 0
    for word in words:
        name, equals, value = word.partition("=")
        if re.fullmatch(f"-{_NAME}", name):
            is_credential = _is_named_credential(name, value)
            yield [(len(name) + 1, len(word))] if is_credential else spans_in(word)
            flag, values = "" if equals else name, 0
            continue
        # vLLM takes several keys after one flag. A model's id may follow it too.
        is_another_key = flag == "--api-key" and re.fullmatch(r"[-\w]+", word) and re.search(r"\d", word)
        yield spans_in(word, flag if values == 0 or is_another_key else "")
        values += 1


def is_in_address(address: str) -> bool:
    """Return whether an address, with or without its scheme, has a user, a password or a token in it."""
    rest = re.sub(r"^[\w+.-]{1,20}://|@sha\d+:[0-9a-f]+$", "", address)
    host = rest.partition("/")[0]
    # A password may hold a slash, and then looks like a port.
    has_user = "@" in host or (":" in host and "@" in rest)
    return has_user or bool(re.search(r"[?&](key|auth)=", rest, re.IGNORECASE) or spans_in(address))
