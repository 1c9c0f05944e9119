"""Reads one SKILL.md from disk, and works out what a registry needs to know of it."""

import hashlib
import os
import re
import stat
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from skillwheel import _lazy
from skillwheel._errors import SkillError
from skillwheel._format.frontmatter import Frontmatter, parse_frontmatter
from skillwheel._names import one_line, slugify

SKILL_FILE = "SKILL.md"
MAX_SKILL_FILE_BYTES = 1024 * 1024
MAX_DESCRIPTION_LENGTH = 1024

FOLDER_PLACEHOLDER = r"\{baseDir\}|\$\{(?:CLAUDE_)?SKILL_DIR\}"

_SKILL_FILE_ENDINGS = {f"{before}{SKILL_FILE.lower()}" for before in ("", "/", os.sep)}
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_TOOL_PATTERN = r"(?:[^\s,(]|\([^()]*\)|\()+"
_LINE_WITH_WORDS = r"(?m)^[^\w\n]*\w.*"


class Header(NamedTuple):
    """The few facts about a skill that stay in memory and in the cache."""

    name: str
    description: str
    when_to_use: str
    model_invocable: bool
    user_invocable: bool
    forked: bool
    companion: bool = False
    digest: bytes = b""
    faults: tuple[tuple[int, str], ...] = ()
    is_in_place: bool = True
    body_length: int = 0


def read_bytes(path: str | os.PathLike[str], limit: int) -> bytes:
    """Reads a regular file of at most `limit` bytes."""
    try:
        # Without O_NONBLOCK, opening a FIFO waits for a writer.
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0))
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise SkillError("it is not a regular file. Replace it with one.")
            if status.st_size > limit:
                raise SkillError(f"it is over the limit of {limit // 2**20} MiB. Split it into smaller files.")
            raw = os.read(descriptor, status.st_size + 1)
            while len(raw) != status.st_size and len(raw) <= limit and (more := os.read(descriptor, limit)):
                raw += more
            return raw
        finally:
            os.close(descriptor)
    except OSError as error:
        raise SkillError(f"it cannot be read: {error.strerror}.") from error


def decode(raw: bytes) -> str:
    """Returns UTF-8 text with LF line ends."""
    try:
        text = raw.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise SkillError(f"it is not UTF-8 text (line {line}). Save it as UTF-8.") from None
    if "\0" in text:
        raise SkillError("it is not UTF-8 text: it holds NUL bytes. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: str | os.PathLike[str], limit: int = MAX_SKILL_FILE_BYTES) -> str:
    """Reads a UTF-8 file of at most `limit` bytes, and returns its text with LF line ends."""
    return decode(read_bytes(path, limit))


def read_document(path: str) -> Frontmatter:
    """Returns a SKILL.md as it is now. Callers share the result, and must not change it."""
    return _parse(read_bytes(path, MAX_SKILL_FILE_BYTES))


@lru_cache(maxsize=64)
def _parse(raw: bytes) -> Frontmatter:
    return parse_frontmatter(decode(raw))


def is_skill_file(path: str) -> bool:
    """Whether this is the file that makes its folder a skill, rather than a standalone Markdown file."""
    return path[-len(SKILL_FILE) - 1 :].lower() in _SKILL_FILE_ENDINGS


def name_from_path(path: str) -> str:
    """Returns the name of a skill's folder, or of a standalone file."""
    return os.path.basename(path[: -len(SKILL_FILE) - 1] if is_skill_file(path) else os.path.splitext(path)[0])


def file_digest(path: str, raw: bytes) -> bytes:
    """Returns a digest of all that a header is made from: the file's bytes, and its own and its folder's names."""
    (digest := hashlib.sha256(raw)).update("\0".join(("", *path.rsplit(os.sep, 2)[-2:])).encode(errors="surrogatepass"))
    return digest.digest()[:16]


def read_header(path: str) -> Header:
    """Reads a skill file, or raises `SkillError` with the reason why it cannot be a skill."""
    return make_header(parse_frontmatter(read_text(path)), name_from_path(path))


def is_manual_in_codex(path: str) -> bool:
    """Whether `agents/openai.yaml` keeps the model from choosing a skill. An unclear value has the stricter reading."""
    if not (is_skill_file(path) and os.access(settings := f"{path[: -len(SKILL_FILE)]}agents/openai.yaml", os.F_OK)):
        return False
    try:
        if "allow_implicit_invocation" not in (text := read_text(settings)):
            return False
        policy: object = next((one.value for one in _lazy.entries.parse_entries(text) if one.key == "policy"), {})
    except (SkillError, _lazy.entries.InvalidYamlError):
        return True
    allowed = policy.get("allow_implicit_invocation", "true") if isinstance(policy, dict) else "true"
    return not _TRUTH.get(str(allowed).lower())


def make_header(document: Frontmatter, fallback_name: str, digest: bytes = b"") -> Header:
    """Fills in what the keys leave out, and notes each such fault."""
    keys, faults = document.keys, list(document.faults)

    def note(key: str, message: str) -> None:
        if document.present:
            faults.append((document.lines.get(key, 1), message))

    def flag(key: str, default: bool) -> bool:
        value = _TRUTH.get(str(keys[key]).strip().lower()) if keys.get(key, "") != "" else default
        if value is None:
            note(key, f"`{key}` is neither true nor false, so the stricter reading holds. Write one of them.")
        return not default if value is None else value

    name = slugify(text_value(keys, "name"))
    if not name:
        name = slugify(fallback_name)
        note("name", f"there is no usable `name`, so the skill is called `{name}`. Add one.")
    if not name:
        raise SkillError("neither the file nor its folder gives it a name. Add `name` to the frontmatter.")
    description = text_value(keys, "description")
    if not description:
        first_line = re.search(_LINE_WITH_WORDS, document.body)
        if first_line is None:
            raise SkillError("it has neither a description nor instructions. Add them, or remove the file.")
        description = one_line(first_line[0].strip().lstrip("#"), MAX_DESCRIPTION_LENGTH)
        note("description", "there is no `description`, so the first line stands in. Say when to use the skill.")
    return Header(
        name,
        description,
        text_value(keys, "when_to_use"),
        not flag("disable-model-invocation", default=False),
        flag("user-invocable", default=True),
        text_value(keys, "context") == "fork",
        isinstance(metadata := keys.get("metadata"), dict) and metadata.get("arrives-with") == "skills-without-tools",
        digest,
        tuple(faults),
        name == fallback_name or name == slugify(fallback_name),
        len(document.body),
    )


def text_value(keys: Mapping[str, Any], key: str) -> str:
    """Returns a key's value as text. People write lists where the specification has a string."""
    if (value := keys.get(key, "")) == "":
        return ""
    if isinstance(value, dict):
        value = [f"{name}: {item}" for name, item in value.items()]
    text = (", ".join(map(str, value)) if isinstance(value, list) else str(value)).strip()
    # Word processors put in no-break spaces, and macOS splits accents from their letters.
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def split_allowed_tools(value: object) -> tuple[str, ...]:
    """Reads `allowed-tools`: a list, or a string with spaces or commas outside brackets."""
    if isinstance(value, list | tuple):
        return tuple(str(item).strip() for item in value)
    return tuple(re.findall(_TOOL_PATTERN, value)) if isinstance(value, str) else ()
