"""What counts as a secret, in a variable and in a command, and where parts of one are in a text."""

import functools
import itertools
import json
import operator
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote, quote_plus, unquote

SHORTEST_SECRET = 8
SHORTEST_PART = 12
_PROBE = 6
"""Any part that is long enough holds a probe that starts at a multiple of this. It is the shortest end, too."""
_SURE_NAME = re.compile(r"TOKEN(?!IZ|IS)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(API|ACCESS)_?KEY|(^|_)PRIVATE_?KEY")
_LIKELY_NAME = re.compile(
    r"(^|_)(KEYS?|AUTH|AUTHORI[SZ]ATION|PASS|PW|PAT|COOKIES?|CREDS?|JWT|BEARER|SALT|SIG|PRIVATE)\d*(_|$)|PWD"
)
_COMPOUND_NAME = re.compile(r"(KEY|PASS|DSN|CONN(ECTION)?_?STR(ING)?)$")
"""MONKEY and BYPASS end so too, and an address need hold no secret. The value decides."""
_NAME_OF_A_SETTING = re.compile(
    r"^(OLD)?PWD$|_(FILE|PATH|DIR|SOCK|MODE|TYPE|METHOD|BACKEND|NAME|USER|HOST|ENV|URL|URI|ENDPOINT|STDIN)$"
    r"|(^|_)((CACHE|SORT|PUBLIC)_KEY|RENDER_PASS)$"
)
_PASSWORD_NAME = re.compile(r"(PASSW(OR)?D|PASSPHRASE|_PWD)$")
_SECRET_OPTION = re.compile(r"(^|_)(TOKEN|SECRET|PASS|PWD?|(API|ACCESS|SECRET)_?KEY)$")
_HARMLESS_OPTION = re.compile(r"^(NO|ASK|USE|WITH|SKIP)_|(^|_)(EOS|BOS|PAD|UNK|SEP|CLS|MASK|STOP|END)_TOKEN")
_URL_PASSWORD = re.compile(
    r"://[^/@:\s\0]*:(?P<secret>[^/\s\0]+|(?!\d*/)[\w+/=]+)@|(?<!ssh)://(?P<user>[^/@:\s\0]{8,})@"
)
_KNOWN_SHAPE = re.compile(
    r"\b(?:gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk-|AKIA)(?=[\w-]*[A-Z])[\w-]{16,}"
    r"|\bhf_[A-Za-z0-9]{30,}"  # a shorter one is a model's name
    r"|\beyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+"
    r"|(?<=Bearer )[\w.~+/=-]{12,}|(?<=Authorization: Basic )[\w+/=]{8,}",
    re.ASCII,
)
_VALUE = r"""(?:'(?P<single>[^'\0]{0,999})'|"(?P<double>[^"\0]{0,999})"|(?P<bare>[^\s\0'";&]{1,999}))"""
_NAMED_VALUES = [
    re.compile(r"(?<=\0)-{0,2}(?P<name>[A-Za-z][\w.-]*)=(?P<bare>[^\0\s]+)(?=\0)"),
    re.compile(r"(?<=\0)--(?P<name>[A-Za-z][\w.-]*)=(?P<bare>(?:(?! -)[^\0])+)(?=\0)"),
    re.compile(r"(?<=\0)--?(?P<name>[A-Za-z][\w.-]*)\0(?=(?P<bare>[^\0-][^\0]*))"),
    re.compile(rf"(?<![\w.-])-{{0,2}}(?=(?P<name>[A-Za-z][\w.-]*)={_VALUE})"),
    re.compile(rf"(?<![\w-])--(?=(?P<name>[A-Za-z][\w.-]*) +(?!-){_VALUE})"),
    re.compile(rf"""(?<=[\0'"])(?=(?P<name>[A-Za-z][\w.-]*)(?:: |['"]: ?){_VALUE})"""),
]
"""A name and its value: as a word, as two, the same inside a shell's line, and as in an HTTP header or JSON.

NULs part the words.
"""
_LOGIN = re.compile(r"""[\0 ](?:-u|--user)[\0 =]['"]?[\w.@-]+:(?P<password>[^\s\0'"$*{][^\s\0'"]{7,})""")
"""As in `curl -u NAME:PASSWORD`."""
_PASSWORD_FLAGS = {
    r"(?:mysql|mariadb)[\w-]*": r"-p",
    r"sshpass|mongo\w*|\w+[\0 ]login": r"-p[\0 ]?",
    r"redis-cli": r"-a[\0 ]",
    r"sqlcmd": r"-P[\0 ]?",
}
"""One letter means a password only to some programs."""
_PROGRAM_START = r"(?:^\0|\0-c\0|[;&|] ?|bin/|\0--\0|=\w+[\0 ])"
_FLAGGED_PASSWORDS = [
    re.compile(rf"{_PROGRAM_START}(?:{program})(?:[\0 ][\w=.@:/-]+){{0,12}}?[\0 ]{flag}(?![-$*]){_VALUE}")
    for program, flag in _PASSWORD_FLAGS.items()
]
_ASSIGNMENT = re.compile(r"\b(?P<name>[A-Z][A-Z0-9_]*)=['\"]?(?P<secret>[\w+/=-]{8,})(?![\w.(\[])", re.ASCII)

Span = tuple[int, int]


class Found(NamedTuple):
    """A secret in a text."""

    start: int
    end: int
    name: str
    """A variable that could hold it."""


def _in_capitals(name: str) -> str:
    """Spells authKey and auth-key as AUTH_KEY."""
    return re.sub(r"\W|(?<=[a-z])(?=[A-Z])", "_", name, flags=re.ASCII).upper()


def _looks_made_up(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))


def _is_opaque(value: str) -> bool:
    """Returns whether a value looks made up, and is no path, address or phrase."""
    return bool(re.fullmatch(r"[^\s/:;]+", value)) and _looks_made_up(value)


def is_secret(name: str, value: str) -> bool:
    """Returns whether a variable's name says that the whole of this value is a secret."""
    words = _in_capitals(name)
    if "WEBHOOK" in words and "://" in value:  # whoever knows the address can post to it
        return True
    if "TOKENS" in words and value[:1].isdigit() and len(value) < SHORTEST_PART:  # a count
        return False
    if _NAME_OF_A_SETTING.search(words):
        last_part = value.rpartition("/")[2]
        return bool(_SURE_NAME.search(words)) and len(last_part) >= SHORTEST_SECRET and _is_opaque(last_part)
    if _SURE_NAME.search(words) or _LIKELY_NAME.search(words) or _SURE_NAME.search(name.upper()):
        return True
    return bool(_COMPOUND_NAME.search(words) or "WEBHOOK" in words) and _is_opaque(value)


def _is_secret_argument(name: str, value: str) -> bool:
    """A reproduce line loses what is hidden, so an option such as --sort-key needs a value that looks made up."""
    words = _in_capitals(name)
    if not is_secret(name, value) or _HARMLESS_OPTION.search(words):
        return False
    if not value or value.startswith(("$", "{", "***")) or os.path.exists(value.partition("::")[0] or value):
        return False
    if _PASSWORD_NAME.search(words):
        return True
    if len(value) < SHORTEST_SECRET:
        return False
    return bool(_looks_made_up(value) or _SECRET_OPTION.search(words) or (name.isupper() and not value.isdigit()))


def _value_group(match: re.Match[str]) -> str:
    return next(key for key, text in match.groupdict().items() if key != "name" and text is not None)


def by_shape(text: str, name: str = "URL") -> Iterator[Found]:
    """Yields the passwords of URLs, and tokens that have a well-known shape."""
    for match in _URL_PASSWORD.finditer(text):
        part = "secret" if match["secret"] else "user"
        if not match[part].startswith(("$", "{", "***")):
            yield Found(*match.span(part), f"{name}_PASSWORD")
    for match in _KNOWN_SHAPE.finditer(text):
        yield Found(*match.span(), "TOKEN")


def in_command(words: Sequence[str]) -> Iterator[Found]:
    """Yields the secrets in a command, by their places in its words joined with NULs. They may overlap."""
    line = "\0".join(words)
    for pattern in _NAMED_VALUES:
        for match in pattern.finditer(f"\0{line}\0"):
            name = re.sub(r"\W", "_", match["name"], flags=re.ASCII)
            group = _value_group(match)
            if name.upper() == "PWD" and not match[group].startswith(("/", ".")):  # so it is no working folder
                name = "PASSWORD"
            if _is_secret_argument(name, match[group]):
                yield Found(match.start(group) - 1, match.end(group) - 1, name.upper())
    for pattern in _FLAGGED_PASSWORDS:
        for match in pattern.finditer(f"\0{line}"):
            group = _value_group(match)
            if match[group] and not match[group].startswith("$"):
                yield Found(match.start(group) - 1, match.end(group) - 1, "PASSWORD")
    for match in _LOGIN.finditer(line):
        if _looks_made_up(match["password"]):  # docker takes a user and a group in the same way
            yield Found(*match.span("password"), "PASSWORD")
    yield from by_shape(line)


def in_output(text: str) -> Iterator[Span]:
    """Yields what plainly is a secret, though no process was seen to have it, as in the trace of a shell script."""
    for found in by_shape(text):
        yield found.start, found.end
    for match in _ASSIGNMENT.finditer(text):
        if is_secret(match["name"], match["secret"]) and not match["secret"].startswith("/"):
            yield match.span("secret")


def as_parameter(secret: str) -> str:
    """Returns a secret as pytest spells it in a test's id."""
    return secret.encode("unicode_escape").decode()


@functools.cache
def spellings(secret: str) -> frozenset[str]:
    """Returns a secret as it is, and as `repr`, JSON, a URL and a shell's trace show it."""
    data = secret.encode(errors="replace")
    found = {secret, quote(data), quote(data, safe=""), quote_plus(data), unquote(secret), secret.replace("'", "'\\''")}
    escaped = {repr(secret)[1:-1], repr(secret + '"')[1:-2], repr(data)[2:-1], json.dumps(secret)[1:-1]}
    escaped_twice = {repr(text)[1:-1] for text in escaped}  # as in the repr of an exception
    return frozenset(text for text in found | escaped | escaped_twice if len(text) >= SHORTEST_SECRET)


def _length_in_common(one: Iterable[str], other: Iterable[str]) -> int:
    return len(list(itertools.takewhile(bool, map(operator.eq, one, other))))


def parts_of(secret: str, text: str) -> Iterator[Span]:
    """Yields where the text has a long part of the secret, or one that pytest has cut off with dots."""
    last = len(secret) - _PROBE
    for offset in {*range(0, last, _PROBE), last}:
        probe = secret[offset : offset + _PROBE]
        end = 0
        while (at := text.find(probe, end)) >= 0:
            before = text[max(0, at - offset) : at]
            start = at - _length_in_common(reversed(before), reversed(secret[:offset]))
            end = at + _length_in_common(text[at : at + len(secret)], secret[offset:])
            is_cut_end = text.startswith("...", end) and secret.startswith(text[start:end])
            is_cut_start = text.endswith("...", 0, start) and secret.endswith(text[start:end])
            if end - start >= min(SHORTEST_PART, len(secret)) or is_cut_end or is_cut_start:
                yield start, end
