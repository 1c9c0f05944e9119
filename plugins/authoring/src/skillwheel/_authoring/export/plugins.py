"""Writes a package's skills as one Agent Plugin, which Claude Code and Codex read by manifests of their own."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from email.utils import getaddresses
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skillwheel import Skill, SkillError, SkillRegistry
from skillwheel._authoring.export.folder import ExportedFolder, exported_folders
from skillwheel._authoring.export.guides import server_guide, settings_list, settings_of
from skillwheel._authoring.export.portable import folder_name, portable_files
from skillwheel._authoring.export.skills import ExportResult, listing_of, notes_on, remove, why_only_by_name
from skillwheel.archives import File
from skillwheel.plugin import one_line

if TYPE_CHECKING:
    from skillwheel._authoring.settings import Setting

MAX_NAME_LENGTH = 64

_SCHEMA = "https://agent-plugins.org/schemas/1.0.0/{}.schema.json"
_CODEX_SERVERS = ".codex-plugin/mcp.json"
_README = Path(__file__).parents[1] / "templates" / "plugin-README.md.in"


def plugin_name(skill: Skill) -> str:
    """Returns the name of a skill's package, or else its own, in the ASCII that a manifest allows."""
    name = skill.origin.distribution or skill.name
    written = name if name.isascii() else name.encode("punycode").decode()
    return "-".join(re.findall(r"[a-z0-9]+", written.lower()))[:MAX_NAME_LENGTH].rstrip("-")


def export_plugins(registry: SkillRegistry, named: list[Skill], destination: Path) -> Iterator[ExportResult]:
    """Writes the plugin of each named skill's package, or of every package."""
    packages: dict[str, list[Skill]] = {plugin_name(skill): [] for skill in named or registry.values()}
    for skill in registry.values():
        if (name := plugin_name(skill)) not in packages:
            continue
        folder = ExportedFolder(destination / name)
        was_exported = folder.ours and (folder.path / "skills" / folder_name(skill)).is_dir()
        if skill.path and skill.path.resolve().is_relative_to(destination.resolve()):
            yield ExportResult(skill.name, "skipped", "it is in that folder already.")
        elif skill.tools and not skill.origin.has_code:
            yield ExportResult(skill.name, "skipped", "its tools are in no package, so a plugin cannot serve them.")
        elif (reason := why_only_by_name(skill)) and skill not in named and not was_exported:
            yield ExportResult(skill.name, "skipped", reason)
        else:
            packages[name].append(skill)
    yield from (_export(name, skills, destination) for name, skills in packages.items() if skills)


def remove_stale_plugins(destination: Path) -> Iterator[ExportResult]:
    """Removes the plugins of packages that are gone."""
    for folder in exported_folders(destination):
        if folder.distribution and not any(metadata.distributions(name=folder.distribution)):
            yield remove(folder)


def _export(name: str, skills: list[Skill], destination: Path) -> ExportResult:
    files: dict[str, File] = {}
    served, notes, folders = [], [], set(map(folder_name, skills))
    try:
        for skill in skills:
            listing = listing_of(skill)
            own, secrets = portable_files(skill, listing, partial(server_guide, server=name))
            files |= {f"skills/{folder_name(skill)}/{path}": file for path, file in own.items()}
            notes += notes_on(skill, listing, secrets, folders)
            if listing and (listing.tools or listing.unknown):
                served.append(skill)
                if asking := [tool.name for tool in listing.tools if tool.definition.kind == "unapproved"]:
                    notes.append(f"the server leaves out what needs approval: {one_line(', '.join(asking), 300)}.")
        settings = [setting for skill in served for setting in settings_of(skill)]
        if required := [setting.variable for setting in settings if setting.required]:
            notes.append(f"its server needs {', '.join(required)}.")
        facts = _facts(name, skills)
        documents = _manifests(facts, bool(served)) | (_servers(name, served, settings) if served else {})
        files |= {path: File(f"{json.dumps(value, indent=2)}\n".encode()) for path, value in documents.items()}
        files["README.md"] = File(_readme(facts, served, settings).encode(errors="replace"))
        changed = ExportedFolder(destination / name).write(name, skills[0].origin.distribution, files)
    except (SkillError, OSError) as error:
        return ExportResult(name, "failed", str(error))
    return ExportResult(name, "written" if changed else "unchanged", " ".join(notes))


def _facts(name: str, skills: list[Skill]) -> dict[str, Any]:
    """Returns the fields that all three manifests have."""
    first = skills[0]
    facts: dict[str, Any] = {"name": name, "version": first.origin.version, "description": first.description}
    facts["license"] = first.license
    if first.origin.entry_point and first.origin.distribution:
        package = metadata.metadata(first.origin.distribution).json
        author, email = next(iter(getaddresses([str(package.get("author_email", ""))])), ("", ""))
        author = str(package.get("author") or author or email)
        links = (link.partition(",")[2].strip() for link in package.get("project_url", ()))
        facts |= {
            "description": package.get("summary") or first.description,
            "author": author and {"name": author},
            "homepage": next((link for link in links if link.startswith("https://")), None),
            "license": package.get("license_expression") or first.license,
        }
    return {key: value for key, value in facts.items() if value}


def _manifests(facts: dict[str, Any], has_server: bool) -> dict[str, Any]:
    interface = {"displayName": facts["name"], "shortDescription": one_line(facts.get("description", ""), 100)}
    servers = {"mcpServers": f"./{_CODEX_SERVERS}"} if has_server else {}
    return {
        "plugin.json": {"$schema": _SCHEMA.format("plugin"), **facts},
        ".claude-plugin/plugin.json": facts,
        ".codex-plugin/plugin.json": {**facts, "skills": "./skills/", **servers, "interface": interface},
    }


def _servers(name: str, served: Iterable[Skill], settings: list[Setting]) -> dict[str, Any]:
    """Each vendor has its own way to pass on a user's variables, and the specification has none."""
    server = {"command": "skillwheel", "args": ["serve", *(f"--include={skill.name}" for skill in served)]}
    variables = {each.variable: f"${{{each.variable}{'' if each.required else ':-'}}}" for each in settings}
    return {
        "mcp.json": {"$schema": _SCHEMA.format("mcp"), "mcpServers": {name: {"type": "stdio", **server}}},
        ".mcp.json": {"mcpServers": {name: {**server, "env": variables}}},
        _CODEX_SERVERS: {"mcpServers": {name: {**server, "env_vars": list(variables)}}},
    }


def _readme(facts: dict[str, Any], served: list[Skill], settings: list[Setting]) -> str:
    paragraphs = [f"# {facts['name']}", facts.get("description", "")]
    if served:
        origin = served[0].origin
        paragraphs.append(_README.read_text("utf-8").strip().format(f"`{origin.distribution}` {origin.version}"))
    if settings:
        advice = "Set these variables where you start the agent. Some agents pass on only those that you name to them."
        paragraphs += ["## Settings", advice, settings_list(settings)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
