"""The rules of Agent Plugins 1.0.0 for `plugin.json` and `mcp.json`. No schema is ever fetched."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from skillwheel import SkillError
from skillwheel._mcp.client.address import Endpoint, Program, is_https_or_loopback
from skillwheel.plugin import one_line

SCHEMAS = "https://agent-plugins.org/schemas/"
VERSION = "1.0.0"

_NAME = re.compile(r"(?!.*(?:--|\.\.))[a-z0-9](?:[a-z0-9.-]{0,62}[a-z0-9])?")
_TEXT_FIELDS = ("version", "description", "homepage", "repository", "license")
_MANIFEST_FIELDS = {"$schema", "name", "author", "keywords", "extensions", *_TEXT_FIELDS}
_REMOTE_FIELDS = ("url", "headers")
_SERVER_FIELDS = {"stdio": ("command", "args", "env", "cwd"), "streamable-http": _REMOTE_FIELDS, "sse": _REMOTE_FIELDS}
_PLACEHOLDER = re.compile(r"\$\{(PLUGIN_ROOT|PLUGIN_DATA)\}")
_WORKING_FOLDER = re.compile(r"\./|\$\{PLUGIN_(?:ROOT|DATA)\}(?:/|\Z)")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# The client makes these itself, and its own must win.
_PROTOCOL_HEADERS = ("accept", "content-type", "content-length", "host", "transfer-encoding", "last-event-id")


def check_manifest(manifest: Mapping[str, Any]) -> Iterator[str]:
    """Yields the faults that are only reported, and raises at one for which the plugin is rejected."""
    _check_schema(manifest, "plugin")
    if not (isinstance(name := manifest.get("name"), str) and _NAME.fullmatch(name)):
        raise SkillError(
            "`name` must be 1 to 64 lower-case letters, digits, single hyphens and single periods, with a letter or "
            "a digit at each end."
        )
    for field in _TEXT_FIELDS:
        if not isinstance(manifest.get(field, ""), str):
            raise SkillError(f"`{field}` must be a string.")
    if not _is_texts(author := manifest.get("author", {}), dict) or author.keys() - {"name", "email", "url"}:
        raise SkillError("`author` must be an object with only the strings `name`, `email` and `url`.")
    if not _is_texts(manifest.get("keywords", []), list):
        raise SkillError("`keywords` must be a list of strings.")
    if not isinstance(manifest.get("extensions", {}), dict):
        yield "`extensions` is ignored, since it is not an object."
    if unknown := [f"`{one_line(field, 60)}`" for field in manifest if field not in _MANIFEST_FIELDS]:
        yield f"Agent Plugins has no such field, so it is ignored: {one_line(', '.join(unknown), 1000)}."


def servers_in(document: Mapping[str, Any]) -> Any:
    """Returns the entries of an `mcp.json`, or raises if none of them may be used."""
    _check_schema(document, "mcp")
    if document.keys() != {"$schema", "mcpServers"} or not isinstance(document["mcpServers"], dict):
        raise SkillError("it must have `$schema` and the object `mcpServers`, and no other field.")
    return document["mcpServers"]


def _check_schema(document: Mapping[str, Any], kind: str) -> None:
    expected, found = f"{SCHEMAS}{VERSION}/{kind}.schema.json", document.get("$schema")
    if found != expected:
        written = f" It is {one_line(str(found), 120)}, which is not supported." if found else ""
        raise SkillError(f"`$schema` must be {expected}.{written}")


def _is_texts(value: Any, kind: type) -> bool:
    items = value.values() if isinstance(value, dict) else value
    return isinstance(value, kind) and all(isinstance(item, str) for item in items)


def address(entry: Any, root: str, data: str, named: Mapping[str, str]) -> Program | Endpoint:
    """Returns where a server is, or raises if its entry is not valid.

    Args:
        root: The plugin's real path.
        data: The real path of the user's data for this plugin.
        named: The variables that the developer gives a command.
    """
    kind = entry.get("type") if isinstance(entry, dict) else None
    if not isinstance(kind, str) or kind not in _SERVER_FIELDS:
        raise SkillError("it must be an object whose `type` is stdio, streamable-http or sse.")
    for field in entry.keys() - {"type", *_SERVER_FIELDS[kind]}:
        raise SkillError(f"a server of type {kind} has no field `{one_line(field, 60)}`. Remove it.")
    for field, shape in (("args", list), ("env", dict), ("headers", dict)):
        if not _is_texts(entry.get(field, shape()), shape):
            raise SkillError(f"`{field}` must be {'a list' if shape is list else 'an object'} of strings.")
    return _program(entry, root, data, named) if kind == "stdio" else _endpoint(entry)


def _program(entry: Mapping[str, Any], root: str, data: str, named: Mapping[str, str]) -> Program:
    places = {"PLUGIN_ROOT": root, "PLUGIN_DATA": data}

    def expand(text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: places[match[1]], text)

    command, cwd, env = entry.get("command"), entry.get("cwd", "./"), entry.get("env", {})
    if isinstance(command, str) and command.startswith("./"):
        command = inside(root, command, "`command`")
    elif not (isinstance(command, str) and re.fullmatch(r"[^\s/\\:]+", command)):
        raise SkillError("`command` must be a program's bare name, or a path that starts with `./`. Use `args` too.")
    if not (isinstance(cwd, str) and _WORKING_FOLDER.match(cwd)):
        raise SkillError("`cwd` must start with `./`, ${PLUGIN_ROOT} or ${PLUGIN_DATA}.")
    if any((name.upper() if os.name == "nt" else name) in places for name in env):
        raise SkillError("`env` may not set PLUGIN_ROOT or PLUGIN_DATA.")
    folder = inside(data if cwd.startswith("${PLUGIN_DATA}") else root, expand(cwd), "`cwd`")
    variables = {**named, **{name: expand(value) for name, value in env.items()}, **places}
    return Program([command, *map(expand, entry.get("args", ()))], variables, folder, named)


def _endpoint(entry: Mapping[str, Any]) -> Endpoint:
    url, written = entry.get("url"), entry.get("headers", {})
    headers = {name.lower(): value.strip() for name, value in written.items()}
    if len(headers) < len(written) or getattr(written, "repeated", None):
        raise SkillError("`headers` has one name twice. Keep one.")
    if not all(map(_HEADER_NAME.fullmatch, headers)):
        raise SkillError("`headers` has a name that HTTP does not allow.")
    own = {name: value for name, value in headers.items() if name not in _PROTOCOL_HEADERS and name[:4] != "mcp-"}
    endpoint = Endpoint(url if isinstance(url, str) else "", own, "sse" if entry["type"] == "sse" else "http")
    if "@" in urlsplit(endpoint.url).netloc or "#" in endpoint.url:
        raise SkillError("`url` may hold neither a user's name nor a fragment.")
    if not is_https_or_loopback(endpoint.url):
        raise SkillError("`url` must use https, unless its host is localhost or a loopback address.")
    return endpoint


def inside(folder: str, path: str, what: str) -> str:
    """Returns the real path of something in a real folder, or raises if it leads elsewhere."""
    try:
        real = os.path.realpath(os.path.join(folder, path))
    except ValueError:
        raise SkillError(f"{what} holds a character that no path can have. Remove it.") from None
    if not os.path.join(real, "").startswith(os.path.join(folder, "")):
        raise SkillError(f"{what} leads outside the plugin. Put what it names inside.")
    return real
