"""Reads one plugin's folder. A fault costs only the smallest part that it touches."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from skillwheel import SkillError
from skillwheel._mcp.agent_plugins import standard
from skillwheel._mcp.agent_plugins.records import STANDARD_MANIFEST, VENDOR_MANIFESTS, Contents, stamp_of
from skillwheel._mcp.agent_plugins.servers import read_server
from skillwheel._mcp.client.entry import Entry
from skillwheel._mcp.client.json_file import JsonObject, parse_json
from skillwheel._mcp.client.servers_file import servers_in
from skillwheel.files import read_text
from skillwheel.plugin import SkillFolder, one_line, slugify

MAX_COMMAND_DEPTH = 4

# What is not run here, with the manifest's key for it and its usual places.
_NOT_RUN = {
    "hooks": ("hooks", "hooks", "hooks.json"),
    "hosted connectors": ("apps", ".app.json"),
    "language servers": ("lspServers", ".lsp.json"),
    "output styles": ("outputStyles", "output-styles"),
    "monitors": ("monitors", "monitors"),
    "settings": ("settings", "settings.json"),
}
_REVERSE_DOMAIN = re.compile(r"(?:com|org|io|ai|dev|net)\.[\w.-]+")


def read_plugin(root: str) -> Contents:
    """Returns what a folder that has a manifest holds."""
    return _Reader(root).contents()


class _Reader:
    def __init__(self, root: str) -> None:
        self._root = root
        self._found = Contents("", False, os.path.realpath(root), [], [], [], [], {}, [], {})
        self._not_run: list[str] = []
        self._plain: dict[str, bool] = {}  # What was listed and is no link, and whether each is a folder.
        self._names = set(self._listed(root))
        for folder in self._names.intersection(map(os.path.dirname, VENDOR_MANIFESTS)):
            if not os.path.lexists(os.path.join(root, folder, STANDARD_MANIFEST)):
                self._watch(os.path.join(root, folder))
        possible = (name for name in (STANDARD_MANIFEST, *VENDOR_MANIFESTS) if name.partition("/")[0] in self._names)
        paths = {name: os.path.join(root, *name.split("/")) for name in possible}
        self._manifests = {name: path for name, path in paths.items() if os.path.lexists(path)}

    def contents(self) -> Contents:
        name = ""
        try:
            name = self._read()
        except _RejectedError as error:
            self._found.faults.append((error.args[0], f"the plugin is not loaded: {error.args[1]}", "skipped"))
        if name and self._not_run:
            parts = one_line("; ".join(dict.fromkeys(self._not_run)), 1000)
            message = f"these parts of the plugin `{name}` are not run here: {parts}. Its other parts work."
            self._found.faults.append((self._root, message, "notice"))
        files = [f"{folder}{os.sep}SKILL.md" for folder in self._found.skills]
        return self._found._replace(name=name, skills=files)

    def _read(self) -> str:
        vendors = [path for name, path in self._manifests.items() if name != STANDARD_MANIFEST]
        name, is_standard = "", False
        if path := self._manifests.get(STANDARD_MANIFEST):
            with _rejecting(path):
                manifest = self._json(path, strict=True)
                # Other programs have a `plugin.json` of their own, which does not claim to follow the standard.
                if is_standard := not vendors or standard.SCHEMAS in str(manifest.get("$schema")):
                    self._found.faults.extend([(path, fault, "notice") for fault in standard.check_manifest(manifest)])
                    name = slugify(manifest["name"])
        keys: dict[str, Any] = {}
        for path in reversed(vendors):
            with self._part(path) if is_standard else _rejecting(path):
                keys |= {key: value for key, value in self._json(path).items() if value is not None}
                if not (name or (isinstance(keys.get("name"), str) and slugify(keys["name"]))):
                    raise SkillError("it needs a `name` with a letter or a digit.")
        if is_standard:
            self._found = self._found._replace(is_standard=True)
            self._read_skills(os.path.join(self._root, "skills"), only_children=True)
            self._read_standard_servers()
        else:
            self._read_vendor_parts(keys, vendors[0])
        if vendors:
            self._read_commands_and_agents(keys, vendors[0])
        else:
            self._not_run += sorted(self._names & {"commands", "agents"})
        self._not_run += [what for what, (key, *at) in _NOT_RUN.items() if keys.get(key) or self._names & {*at}]
        self._not_run += [f"the extension {name}" for name in sorted(self._names) if _REVERSE_DOMAIN.fullmatch(name)]
        return name or slugify(keys["name"])

    def _read_vendor_parts(self, keys: Mapping[str, Any], manifest: str) -> None:
        for folder in dict.fromkeys([*self._usual("skills"), *self._paths(keys, "skills", manifest)]):
            self._read_skills(folder, only_children=False)
        if not self._found.skills and "SKILL.md" in self._names:
            self._found.skills.append(self._root)
        self._found.skills[:] = dict.fromkeys(self._found.skills)
        settings = keys.get("userConfig")
        for key, setting in settings.items() if isinstance(settings, dict) else ():
            if isinstance(setting, dict) and isinstance(default := setting.get("default"), str | bool):
                self._found.defaults[key] = default if isinstance(default, str) else str(default).lower()
        declared = keys.get("mcpServers", [])
        declared = declared if isinstance(declared, list) else [declared]
        files = [item for item in declared if not isinstance(item, dict)]
        if bundles := [file for file in files if str(file).endswith((".mcpb", ".dxt"))]:
            self._not_run.append("MCP bundles")
        named = self._paths({"mcpServers": [file for file in files if file not in bundles]}, "mcpServers", manifest)
        entries: dict[str, tuple[str, Any]] = {}
        for file in dict.fromkeys([*self._usual(".mcp.json"), *named]):
            with self._part(file):
                entries |= self._entries(file, self._json(file))
        for inline in (item for item in declared if isinstance(item, dict)):
            with self._part(manifest):
                entries |= self._entries(manifest, inline)
        for name, (file, written) in entries.items():
            with self._part(file, f"server `{one_line(name, 80)}`: "):
                entry = Entry.read(written)
                if entry.settings.get("url") == "" and not entry.settings.get("command"):
                    self._not_run.append(f"the hosted connector {name}")
                elif not entry.disabled:
                    self._add_server(name, written)

    def _entries(self, file: str, document: Any) -> dict[str, tuple[str, Any]]:
        servers = servers_in(document) if document else JsonObject([])
        for name in servers.repeated:
            self._found.faults.append((file, f"server `{one_line(name, 80)}` is given twice. Keep one.", "skipped"))
        return {name: (file, written) for name, written in servers.items() if name not in servers.repeated}

    def _read_standard_servers(self) -> None:
        if "mcp.json" not in self._names and ".mcp.json" in self._names:
            self._not_run.append(".mcp.json, since Agent Plugins takes servers only from mcp.json")
        for file in self._usual("mcp.json"):
            with self._part(file):
                servers = standard.servers_in(self._json(file, strict=True))
                for name, written in servers.items():
                    with self._part(file, f"server `{one_line(name, 80)}`: "):
                        if name in servers.repeated:
                            raise SkillError("it is given twice. Keep one, or rename one.")
                        self._add_server(name, written)

    def _add_server(self, name: str, written: Any) -> None:
        self._found.servers.append(tuple(read_server(name, written, self._found, self._names)))

    def _read_skills(self, folder: str, *, only_children: bool) -> None:
        if not os.path.lexists(folder):
            return
        with self._part(folder):
            self._check(folder)
            if not os.path.isdir(folder):
                raise SkillError("it is not a folder. Put each skill in a folder inside it.")
            if not only_children and os.path.isfile(os.path.join(folder, "SKILL.md")):
                self._found.skills.append(folder)
                return
            for child in (f"{folder}{os.sep}{name}" for name in self._listed(folder)):
                if child not in self._plain:
                    with self._part(child):
                        self._check(child)
                        self._found.skills.append(child)
                elif self._plain[child]:
                    self._found.skills.append(child)
                    # Codex lets a plugin sort its skills into groups.
                    if not (only_children or os.access(f"{child}{os.sep}SKILL.md", os.F_OK)):
                        self._read_skills(child, only_children=child.count(os.sep) > self._root.count(os.sep) + 4)

    def _read_commands_and_agents(self, keys: Mapping[str, Any], manifest: str) -> None:
        if isinstance(described := keys.get("commands"), dict):
            for name, command in described.items():
                if isinstance(command, dict) and "source" in command:
                    files = self._paths({"commands": command["source"]}, "commands", manifest)
                    self._found.commands.extend((file, slugify(name)) for file in files if slugify(name))
                else:
                    self._not_run.append(f"the inline command {name}")
        else:
            self._found.commands.extend(self._markdown(keys, "commands", manifest))
        for file, _ in self._markdown(keys, "agents", manifest):
            self._watch(file)
            named = set[str]()
            with suppress(SkillError):  # It is reported when the file is read as a skill.
                named = {f"-{slugify(server)}" for server in re.findall(r"\bmcp__([\w-]+?)(?:__|\b)", read_text(file))}
            servers = [str(server[0]) for server in self._found.servers]
            self._found.agents.append((file, [s for s in servers if any(name.endswith(f"-{s}") for name in named)]))

    def _markdown(self, keys: Mapping[str, Any], key: str, manifest: str) -> list[tuple[str, str]]:
        """Returns each file with its name. The manifest's paths take the place of the usual folder."""
        found: dict[str, str] = {}
        pending = [(path, "") for path in (self._paths(keys, key, manifest) if key in keys else self._usual(key))]
        for path, name in pending:
            with self._part(path):
                self._check(path)
                if os.path.isdir(path) and name.count("/") < MAX_COMMAND_DEPTH:
                    pending += [(os.path.join(path, child), f"{name}/{child}") for child in self._listed(path)]
                elif path.lower().endswith(".md") and os.path.basename(path).lower() != "readme.md":
                    found[path] = slugify((name or os.path.basename(path))[: -len(".md")].removesuffix("/SKILL"))
        return [(file, name) for file, name in found.items() if name]

    def _usual(self, name: str) -> list[str]:
        return [os.path.join(self._root, name)] if name in self._names else []

    def _paths(self, keys: Mapping[str, Any], key: str, manifest: str) -> list[str]:
        """Returns the usable paths that a manifest lists under a key."""
        written, paths = keys.get(key, []), []
        for one in written if isinstance(written, list) else [written]:
            with self._part(manifest, f"`{key}`: "):
                if not isinstance(one, str):
                    raise SkillError("it must be a path, or a list of paths.")
                relative = one.strip().replace("\\", "/").removeprefix("${CLAUDE_PLUGIN_ROOT}/")
                standard.inside(self._found.real_root, relative, f"`{one_line(one, 200)}`")
                self._watch(path := os.path.normpath(os.path.join(self._root, relative)))
                if not os.path.exists(path):
                    raise SkillError(f"`{one_line(one, 200)}` does not exist. Add it, or take it out of the manifest.")
                paths.append(path)
        return paths

    def _check(self, path: str) -> None:
        if path not in self._plain:  # Only folders that passed this check are listed.
            standard.inside(self._found.real_root, path, "it")

    def _watch(self, path: str) -> None:
        if path not in self._found.watched:
            self._found.watched[path] = stamp_of(path)

    def _listed(self, folder: str) -> list[str]:
        self._watch(folder)
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if entry.name not in SkillFolder.PASSED_OVER]
            self._plain |= {entry.path: entry.is_dir() for entry in entries if not entry.is_symlink()}
            return sorted(entry.name for entry in entries)
        except OSError as error:
            raise SkillError(f"it cannot be read: {error.strerror}.") from None

    def _json(self, path: str, *, strict: bool = False) -> Any:
        self._watch(path)
        if not self._plain.get(os.path.dirname(path)) or os.path.islink(path):
            self._check(path)
        return parse_json(read_text(path), strict=strict)

    @contextmanager
    def _part(self, place: str, prefix: str = "") -> Iterator[None]:
        try:
            yield
        except SkillError as error:
            self._watch(place)
            self._found.faults.append((place, f"{prefix}{error}", "skipped"))


class _RejectedError(Exception):
    """Holds a manifest's path, and why none of its plugin may be used."""


@contextmanager
def _rejecting(manifest: str) -> Iterator[None]:
    try:
        yield
    except SkillError as error:
        raise _RejectedError(manifest, str(error)) from error
