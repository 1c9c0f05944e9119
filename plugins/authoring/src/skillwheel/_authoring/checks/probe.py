"""Checks the skills of one distribution. It runs as a process of its own, since it imports their code.

Usage: probe REPORT SITE DISTRIBUTION [SKILL]. The findings go to the file REPORT as JSON.
"""

from __future__ import annotations

import inspect
import json
import logging
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from skillwheel import Diagnostic, Skill, SkillError
from skillwheel._authoring.checks.declarations import line_of
from skillwheel._authoring.checks.mentions import missing_tools
from skillwheel._authoring.checks.validation import FOLDER_RULE, Finding, validate_file
from skillwheel._authoring.tools import ListedTool, Listing, list_tools
from skillwheel.plugin import SkillDocument, SkillEntryPoint, ToolContract, slugify, suggest


def check_entry(entry: SkillEntryPoint, *, must_be_in_site: bool) -> Iterator[Finding]:
    """Yields what is wrong with one registered skill."""
    found = entry.read()
    skill = next((item for item in found if isinstance(item, Skill)), None)
    if skill is None:
        faults = (item.message for item in found if isinstance(item, Diagnostic))
        yield from (Finding(entry.distribution, None, "error", fault) for fault in faults)
        yield from _misnamed(entry)
        return
    assert skill.path is not None
    if must_be_in_site and not skill.path.is_relative_to(entry.site):
        # The module was found in another installation of the same package.
        yield Finding(entry.distribution, None, "error", f"skill `{entry.name}`: its module is not in the wheel.")
        return
    yield from _check_text(entry, skill.path)
    if skill.origin.has_code:
        yield from _check_code(skill, skill.path)
    elif ToolContract.of(skill).approvals:
        yield Finding(str(skill.path), None, "error", "`requires-approval` names a tool, and the skill has none.")


def _misnamed(entry: SkillEntryPoint) -> Iterator[Finding]:
    module = Path(entry.site, *entry.value.partition(":")[0].strip().split("."))
    registered = {slugify(other.name) for other in SkillEntryPoint.installed() if other.site == entry.site}
    for file in sorted(module.glob("*/SKILL.md")):
        if slugify(file.parent.name) not in registered:
            yield _names_differ(entry, file, None, file.parent.name)


def _names_differ(entry: SkillEntryPoint, file: Path, line: int | None, name: str) -> Finding:
    message = f"the entry point is named `{entry.name}`, and this skill `{name}`. Give both one name."
    return Finding(str(file), line, "error", message)


def _check_text(entry: SkillEntryPoint, file: Path) -> Iterator[Finding]:
    document = SkillDocument.read(file)
    name = str(document.frontmatter.get("name", "")).strip()
    differs = bool(name) and name != entry.name
    if differs:
        yield _names_differ(entry, file, document.key_lines["name"], name)
    for finding in validate_file(str(file)):
        if not finding.message.startswith(FOLDER_RULE):
            yield finding
        elif not differs:
            # A package may keep SKILL.md in its module's own folder, though other tools will not take it from there.
            yield replace(finding, severity="warning")


def _check_code(skill: Skill, file: Path) -> Iterator[Finding]:
    try:
        listing = list_tools(skill)
    except (Exception, SystemExit) as error:
        absent = _absent_requirements(skill) if isinstance(error, ImportError) else []
        if not absent:
            cause = str(error) if isinstance(error, SkillError) else f"{type(error).__name__}: {error}"
            yield Finding(str(file), None, "error", f"skill `{skill.name}` does not load: {cause}")
            return
        listing = Listing(unknown=f"it needs {', '.join(absent)}, which this environment lacks.")
    if listing.unknown:
        yield Finding(str(file), None, "warning", f"the tools of `{skill.name}` were not checked: {listing.unknown}")
        return
    for tool in listing.tools:
        code = getattr(tool.function and inspect.unwrap(tool.function), "__code__", None)
        place, line = (code.co_filename, code.co_firstlineno) if code else (str(file), None)
        yield from (Finding(place, line, "error", f"the tool `{tool.name}` {fault}") for fault in _tool_faults(tool))
    yield from _check_mentions(skill, file, listing)
    yield from _check_safe_errors(skill, file)


def _check_safe_errors(skill: Skill, file: Path) -> Iterator[Finding]:
    classes: list[type[BaseException]] = [Exception]
    for kind in classes:
        classes += type.__subclasses__(kind)
    package = (skill.origin.entry_point or "").partition(":")[0].strip().partition(".")[0]
    own = [kind.__name__ for kind in classes if kind.__module__.partition(".")[0] == package]
    for name in ToolContract.of(skill).errors:
        line, names_it = line_of(SkillDocument.read(file), "safe-errors"), ToolContract(skill.name, (), (name,)).is_safe
        if names_it(Exception):
            message = f"`safe-errors` names `{name}`, so the model reads every message, and one may hold a secret."
            yield Finding(str(file), line, "warning", message)
        elif not any(map(names_it, classes)):
            message = f"`safe-errors` names `{name}`, and the package defines or imports no such exception."
            yield Finding(str(file), line, "error", message + suggest(name, own))


def _absent_requirements(skill: Skill) -> list[str]:
    declared = map(Requirement, metadata.requires(skill.origin.distribution or "") or ())
    applying = (needed for needed in declared if not needed.marker or needed.marker.evaluate())
    return [needed.name for needed in applying if not any(metadata.distributions(name=needed.name))]


def _tool_faults(tool: ListedTool) -> Iterator[str]:
    if not (tool.definition.description or "").strip():
        yield "has no description, so a model cannot tell when to use it. Give it a docstring."
    schema = tool.definition.parameters_json_schema
    properties = schema.get("properties", {})
    parameters = inspect.signature(tool.function).parameters if tool.function else {}
    for name, described in properties.items():
        annotated = name in parameters and parameters[name].annotation is not inspect.Parameter.empty
        if not annotated and isinstance(described, dict) and not described.keys() - {"title", "description", "default"}:
            yield f"has no schema for `{name}`, so nothing checks that argument. Annotate its type."
    if not schema or (not properties and schema.get("additionalProperties") in (True, {})):
        yield "has no schema, so a model cannot tell what to pass. Give it named parameters with types."


def _check_mentions(skill: Skill, file: Path, listing: Listing) -> Iterator[Finding]:
    assert listing.code is not None
    document = SkillDocument.read(file)
    names = [tool.name for tool in listing.tools]
    schemas = [(tool.definition.parameters_json_schema, tool.definition.return_schema) for tool in listing.tools]
    others = [skill.name, *skill.files(), *(item.name for item in (*listing.code.resources, *listing.code.scripts))]
    module = (skill.origin.entry_point or "").partition(":")[0].strip()
    members = inspect.getmembers(sys.modules[module], inspect.isfunction)
    functions = [name for name, member in members if member.__module__.partition(".")[0] == module.partition(".")[0]]
    other_words = set(re.findall(r"\w+", " ".join([*_identifiers(schemas), *others])))
    missing = missing_tools(document.body, skill.name, names, other_words=other_words, functions=functions)
    for line, name, certain in missing:
        message = f"the text mentions `{name}`, and the skill has no such tool.{suggest(name, names)}"
        yield Finding(str(file), document.body_line + line, "error" if certain else "warning", message)


def _identifiers(schema: object) -> Iterator[str]:
    """Yields the names and the values in a schema, less its prose."""
    if isinstance(schema, dict):
        yield from schema.get("properties", ()) if isinstance(schema.get("properties"), dict) else ()
        yield from _identifiers([value for key, value in schema.items() if key not in ("description", "type")])
    elif isinstance(schema, list | tuple):
        for item in schema:
            yield from _identifiers(item)
    elif isinstance(schema, str):
        yield schema


def main(report: str, site: str, distribution: str, skill: str | None = None) -> None:
    """Writes the report."""
    logging.getLogger("skillwheel").setLevel(logging.CRITICAL)
    unpacked = site not in map(os.path.abspath, sys.path)
    if unpacked:
        sys.path.insert(0, site)
    entries = [entry for entry in SkillEntryPoint.installed() if entry.distribution == distribution]
    entries = [entry for entry in entries if skill in (None, slugify(entry.name))]
    findings = [asdict(finding) for entry in entries for finding in check_entry(entry, must_be_in_site=unpacked)]
    Path(report).write_text(json.dumps({"checked": len(entries), "findings": findings}), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # A thread that a package started at import must not keep the process alive.
