"""The tools through which a model finds and uses skills, and the instructions that introduce them."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic_ai import AbstractToolset, ToolDefinition, ToolsetTool
from pydantic_ai.tools import ToolAnnotations
from pydantic_core import SchemaValidator
from pydantic_core import core_schema as takes

from skillwheel._catalog.skill import Skill
from skillwheel._format.document import SKILL_FILE
from skillwheel._format.files import walk_files
from skillwheel._host.host import Host
from skillwheel._host.paths import shared_paths
from skillwheel._loading.failures import UNLIMITED_RETRIES, ForgivingValidator
from skillwheel._names import SKILL_METADATA_KEY
from skillwheel.cache import SMALL_LIBRARY


def _decoded(value: Any) -> Any:
    """Reads arguments that a model encoded twice, as JSON text inside its JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(value) if isinstance(value, str) else value
    return value or None


def _flag_as_word(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, bool) else value


def _or_encoded(taken: Any) -> Any:
    return takes.no_info_before_validator_function(_decoded, takes.nullable_schema(taken))


# Each kind of argument has the one form that a model is shown, and all the forms that models send and that are taken.
# Deriving these from type hints would take a tenth of a start.
_STRING, _OBJECT = {"type": "string"}, {"additionalProperties": True, "type": "object"}
_ANY_MAPPING = takes.dict_schema(takes.str_schema())
_SCALAR = takes.union_schema([takes.str_schema(), takes.int_schema(), takes.float_schema()])
_WORDS = takes.list_schema(takes.no_info_before_validator_function(_flag_as_word, _SCALAR))
_KINDS: dict[str, tuple[dict[str, Any], Any]] = {
    "needed": (_STRING, takes.str_schema()),
    "text": (_STRING, takes.nullable_schema(takes.str_schema())),
    "page": ({"minimum": 1, "type": "integer"}, takes.int_schema(ge=1)),
    "offset": ({"minimum": 0, "type": "integer"}, takes.int_schema(ge=0)),
    "mapping": (_OBJECT, _or_encoded(_ANY_MAPPING)),
    "words": (
        {"anyOf": [{"items": _STRING, "type": "array"}, _OBJECT]},
        _or_encoded(takes.union_schema([(_WORDS, "list"), (_ANY_MAPPING, "mapping")])),
    ),
}

_DESCRIPTIONS = {
    "load_skill": "Load a skill's instructions and tools, before a task that it covers.",
    "unload_skill": "Put away a loaded skill that you no longer need. Its state is kept.",
    "list_skills": "Search all skills by describing the task. With no query, page through them.",
    "read_skill_resource": "Read one of a skill's files or resources, or list one of its folders.",
    "run_skill_script": "Run one of a skill's scripts and return its output. No shell reads the arguments.",
    "execute_skill": "Hand a task to a sub-agent that has the skill, and get its answer.",
    "call_skill_tool": "Call one of the tools that load_skill listed.",
}

_PARAMETERS = {
    "load_skill": {"name": "needed"},
    "unload_skill": {"name": "needed"},
    "list_skills": {"query": "text", "page": "page"},
    "read_skill_resource": {"skill_name": "needed", "resource_name": "needed", "offset": "offset", "args": "mapping"},
    "run_skill_script": {"skill_name": "needed", "script_name": "needed", "args": "words", "stdin": "text"},
    "call_skill_tool": {"skill_name": "needed", "tool_name": "needed", "args": "mapping"},
    "execute_skill": {"skill_name": "needed", "request": "needed"},
}

_HINTS = {
    ("read_skill_resource", "resource_name"): "A path inside the skill, or a resource's name.",
    ("read_skill_resource", "offset"): "Where to go on in a long text.",
    ("read_skill_resource", "args"): "Only if the resource lists args.",
    ("run_skill_script", "script_name"): "A path inside the skill, such as scripts/convert.py.",
    ("run_skill_script", "args"): 'One item for each argument, as ["in.txt", "-n", "3"]; or a mapping for --key value.',
    ("execute_skill", "request"): "The whole task. The sub-agent cannot see this conversation.",
}

BUILTIN_NAMES = frozenset(_PARAMETERS)
FILE_TOOLS = ("read_skill_resource", "run_skill_script")
_NEVER_SCRIPTS = (".md", ".txt", ".json", ".yaml", ".yml", ".csv", ".pdf", ".png", ".jpg", ".svg")


@cache
def builtin_definition(name: str) -> tuple[ToolDefinition, ForgivingValidator]:
    """Returns a built-in tool's definition, and the validator of its arguments."""
    shown, taken = {}, {}
    for parameter, kind in _PARAMETERS[name].items():
        hint = _HINTS.get((name, parameter))
        shown[parameter] = _KINDS[kind][0] | ({"description": hint} if hint else {})
        taken[parameter] = takes.typed_dict_field(_KINDS[kind][1], required=kind == "needed")
    schema = {"additionalProperties": False, "properties": shown, "type": "object"}
    if required := [parameter for parameter, field in taken.items() if field["required"]]:
        schema["required"] = required
    validator = SchemaValidator(takes.typed_dict_schema(taken, extra_behavior="forbid"))
    # A capability that moves tools into a model's code leaves these outside: skills' texts name them as tools.
    annotations = ToolAnnotations(model_facing=True)
    # Some profiles call every schema strict, which one with free-form or optional arguments is not.
    strict = None if required == list(shown) else False
    definition = ToolDefinition(
        name=name,
        description=_DESCRIPTIONS[name],
        parameters_json_schema=schema,
        annotations=annotations,
        strict=strict,
        sequential=name == "run_skill_script",  # A script may need the files of the call before it.
    )
    return definition, ForgivingValidator(validator, name, strict=False)


def builtin_tools(
    owner: AbstractToolset[Any], host: Host, file_tools: Collection[str] = FILE_TOOLS, *, subagent_of: str | None = None
) -> dict[str, ToolsetTool[Any]]:
    """Returns the tools that this host's agent needs, or those that one skill's sub-agent does."""
    names = [name for name in file_tools if name != "run_skill_script" or host.options["scripts"] is not False]
    if subagent_of is None:
        direct = [] if host.all_delegated else ["load_skill", *names]
        names = [*direct, "list_skills", *(["execute_skill"] if host.delegated else [])]
    return {name: builtin_tool(owner, name, subagent_of) for name in names}


def usable_file_tools(host: Host) -> Collection[str]:
    """Returns the file tools that any of a run's skills could use, loaded or not, so that a load adds none."""
    if len(host) > SMALL_LIBRARY:
        return FILE_TOOLS
    for skill in (skills := [*host.skills, *host.own.values()]):
        if skill not in host.file_tools:
            host.file_tools[skill] = _usable_by(host, skill)
    return max((host.file_tools.get(skill, FILE_TOOLS) for skill in skills), key=len, default=())


def _usable_by(host: Host, skill: Skill) -> Collection[str]:
    is_plain = skill.origin.kind in ("code", "folder", "package", "user") and not skill.origin.has_code
    if not is_plain or skill.scripts or shared_paths(host, skill):
        return FILE_TOOLS
    reads = bool(skill.tools or skill.resources)  # A tool's long result is read in pages.
    for name in walk_files(folder) if (folder := skill.directory) else ():
        if not name.lower().endswith(_NEVER_SCRIPTS):
            return FILE_TOOLS
        reads |= name != SKILL_FILE
    return ["read_skill_resource"] if reads else ()


def builtin_tool(owner: AbstractToolset[Any], name: str, subagent_of: str | None = None) -> ToolsetTool[Any]:
    """Returns one built-in tool."""
    tool_def, validator = builtin_definition(name)
    if subagent_of is not None:
        tool_def = replace(tool_def, metadata={SKILL_METADATA_KEY: subagent_of})
    return ToolsetTool(toolset=owner, tool_def=tool_def, max_retries=UNLIMITED_RETRIES, args_validator=validator)


def introduction(host: Host, *, delegates: bool = True) -> str:
    """Returns the standing instructions, which end with the menu. A client `delegates` to no sub-agent."""
    if not host.menu.text:
        return ""
    if host.all_delegated and delegates:
        how = "When a task matches a skill, hand it over with execute_skill."
    else:
        how = "When a task matches a skill, call load_skill first, then follow its instructions and use its tools."
        if host.delegated and delegates:
            how += " For a skill marked (sub-agent), call execute_skill instead."
    if not host.menu.complete:
        how += f" Not every skill is described here: list_skills searches them all. {language_advice(host)}"
    return f"Skills are instructions and tools for particular tasks. {how}\n\n{host.menu.text}"


def language_advice(host: Host) -> str:
    """Returns a sentence for a model that may have to translate, since the search matches words."""
    if languages := " or ".join(host.registry.languages):
        return f"They are written in {languages}, so search in {languages}."
    return "Search in the language that they are written in."
