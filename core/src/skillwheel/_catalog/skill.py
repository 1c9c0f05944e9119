"""A skill: what it says, what it can do, and where it came from."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, Unpack, overload

from skillwheel._errors import SkillError
from skillwheel._format.document import Header, make_header, split_allowed_tools, text_value
from skillwheel._format.files import list_files
from skillwheel._format.frontmatter import Frontmatter, known_key
from skillwheel._names import slugify

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic_ai import AbstractToolset, Tool
    from pydantic_ai.models import Model

    from skillwheel._catalog.tool_options import ToolOptions
    from skillwheel._format.needs import Needs

    SkillTool = Callable[..., Any] | Tool[Any] | AbstractToolset[Any]

F = TypeVar("F", bound=Callable[..., Any])


class Origin(NamedTuple):
    """Where a skill came from.

    Attributes:
        kind: `code`, `folder`, `package`, or a plugin's own word. With `plugin`, `location` is a vendor's whole plugin.
            With `user`, the skill is a user's own: its scripts get no grants, and run only confined.
        location: The folder, environment or address that was searched.
        distribution: The package's name, for a package.
        version: The package's version, or a remote source's commit or digest.
        entry_point: The `module:attribute` that holds a package's behaviour.
        trusted: False if the application did not choose this skill. Its scripts then need approval or the sandbox,
            and its text does not speak with the application's authority.
    """

    kind: str = "code"
    location: str = ""
    distribution: str | None = None
    version: str | None = None
    entry_point: str | None = None
    trusted: bool = True

    @property
    def has_code(self) -> bool:
        """Whether there is package code to import. With no attribute, an entry is instructions and files only."""
        return ":" in (self.entry_point or "")

    def __str__(self) -> str:
        return f"{self.distribution} {self.version}" if self.distribution else self.location or self.kind


@dataclass(frozen=True, kw_only=True)
class SkillResource:
    """Reference material that the model reads on demand. `content` is a value, or a function that makes it."""

    name: str
    content: Any
    description: str = ""


@dataclass(frozen=True, kw_only=True)
class Subagent:
    """How a skill runs as a sub-agent. What is left unset comes from the parent run.

    Attributes:
        model: The sub-agent's own model.
        request_limit: The most requests it makes; the last one has no tools, so it answers from what it has.
        token_budget: Once it has used this many tokens, its next request is that last one.
    """

    model: Model | str | None = None
    request_limit: int | None = None
    token_budget: int | None = None

    def __post_init__(self) -> None:
        if any(limit is not None and limit < 1 for limit in (self.request_limit, self.token_budget)):
            raise SkillError("A sub-agent's request_limit and token_budget must be at least 1.")


class Skill:
    """Instructions for a task, with the tools, resources and scripts that go with them.

    In a package, leave out `name`, `description` and `content`: its SKILL.md states them.

    Args:
        name: Becomes a slug, so `Star Finder` is `star-finder`.
        description: What the skill does and when to use it. The model chooses by this.
        content: The instructions, sent when the skill is loaded.
        resources: Reference material.
        tools: Functions, pydantic-ai `Tool`s and toolsets.
        state_type: A pydantic model with defaults. Each conversation has its own; tools get it from `skill_state`.
        deps_type: The type of `ctx.deps` in the skill's tools. With no lifespan, the application's deps if they
            are of this type, and otherwise a new one for each run.
        lifespan: A context manager function, opened on load and closed with the run. It may take the application's
            deps, and what it yields is `ctx.deps` in the skill's tools.
        subagent: Runs the skill as a sub-agent. In a package it sets only the model and limits, and
            `context: fork` in SKILL.md does the rest.
        metadata: Free-form facts for the host.
        frontmatter: Any other key of a SKILL.md header, such as `disable-model-invocation`.
        origin: For plugins that add a source of skills.
    """

    # Class-level defaults keep ten thousand discovered skills small and quick to make.
    tools: tuple[SkillTool, ...] = ()
    resources: tuple[SkillResource, ...] = ()
    scripts: tuple[SkillResource, ...] = ()
    state_type: type[BaseModel] | None = None
    deps_type: type[Any] | None = None
    lifespan: Callable[..., Any] | None = None
    subagent: Subagent | None = None
    servers: tuple[str, ...] = ()
    """The skills that stand for its plugin's servers. The model is told of them, and a sub-agent is given them."""
    plugin_is_checked: bool | None = None
    """Whether the hooks that may refuse it also cover its plugin's shared files. If not, those are withheld."""

    def __init__(
        self,
        name: str = "",
        description: str = "",
        content: str = "",
        *,
        resources: Iterable[SkillResource] = (),
        tools: Iterable[SkillTool] = (),
        state_type: type[BaseModel] | None = None,
        deps_type: type[Any] | None = None,
        lifespan: Callable[..., Any] | None = None,
        subagent: Subagent | None = None,
        metadata: Mapping[str, Any] | None = None,
        frontmatter: Mapping[str, Any] | None = None,
        origin: Origin | None = None,
    ) -> None:
        keys = {known_key(key): value for key, value in (frontmatter or {}).items()}
        keys |= {"name": name, "description": description}
        if metadata is not None:
            keys["metadata"] = dict(metadata)
        if subagent is not None:
            keys["context"] = "fork"
        if name and not slugify(name):
            raise SkillError(f"{name!r} cannot be a skill's name: it needs a letter or a digit.")
        self._document = Frontmatter(content, keys)
        header = make_header(Frontmatter(f"{content}\n{name}", keys), name) if name else _NAMELESS
        self._describe(header, origin or Origin())
        self.resources, self.tools = tuple(resources), tuple(tools)
        self.state_type, self.deps_type, self.lifespan, self.subagent = state_type, deps_type, lifespan, subagent

    def _describe(self, header: Header, origin: Origin) -> None:
        self.name: str = header.name
        self.description: str = header.description
        self.when_to_use: str = header.when_to_use
        self._header_allows_model = header.model_invocable
        self.user_invocable: bool = header.user_invocable
        self.forked: bool = header.forked
        self.companion: bool = header.companion
        self.origin = origin

    @cached_property
    def model_invocable(self) -> bool:
        """Whether the model may choose it."""
        return self._header_allows_model

    def __repr__(self) -> str:
        return f"Skill({self.name!r}, from {self.place})"

    def _read(self) -> Frontmatter:
        return self._document

    @property
    def path(self) -> Path | None:
        """The skill's SKILL.md, if it has one."""
        return None

    @property
    def directory(self) -> Path | None:
        """The folder that holds the skill's files, if it has one."""
        return None

    @property
    def place(self) -> str:
        """Where to look to fix the skill."""
        return str(self.origin if self.origin.distribution or self.path is None else self.path)

    @property
    def content(self) -> str:
        """The instructions. A skill on disk gives them as they are now."""
        return self._read().body.strip()

    @property
    def frontmatter(self) -> dict[str, Any]:
        """Every key of the header, known or not. Scalars are text."""
        return copy.deepcopy(self._read().keys)

    @property
    def metadata(self) -> dict[str, Any]:
        """The `metadata` mapping, nested values included."""
        value = self.frontmatter.get("metadata")
        return value if isinstance(value, dict) else {}

    @property
    def license(self) -> str | None:
        """The `license` key."""
        return text_value(self._read().keys, "license") or None

    @property
    def compatibility(self) -> str | None:
        """What the skill needs from its environment."""
        return text_value(self._read().keys, "compatibility") or None

    @property
    def argument_hint(self) -> str | None:
        """What to type after `/name`."""
        return text_value(self._read().keys, "argument-hint") or None

    @property
    def allowed_tools(self) -> tuple[str, ...]:
        """The tools that the author expects to use. It is information for the host, and waives no approval."""
        return split_allowed_tools(self.frontmatter.get("allowed-tools"))

    @property
    def needs(self) -> Needs:
        """The skills, environment variables and programs that the skill says it requires."""
        from skillwheel._format.needs import Needs

        return Needs.of(self.metadata)

    def files(self) -> list[str]:
        """Returns the relative paths of the files in the skill's folder, less `.env` files and version control."""
        return list_files(directory) if (directory := self.directory) else []

    def search_text(self) -> str:
        """Returns the body as the search index reads it."""
        return self.content

    def search_stamp(self) -> object:
        """Returns a value that differs whenever the skill's text does."""
        import hashlib

        return hashlib.sha256(ascii((self.description, self.when_to_use, self.content)).encode()).digest()

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(self, /, **options: Unpack[ToolOptions]) -> Callable[[F], F]: ...
    def tool(self, function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
        """Adds a function as a tool. Takes the options of pydantic-ai's `Tool`, such as `requires_approval`."""

        def add(function: F) -> F:
            if options:
                from pydantic_ai import Tool

                self.tools = (*self.tools, Tool(function, **options))
            else:
                self.tools = (*self.tools, function)
            return function

        return add(function) if function else add

    @overload
    def resource(self, function: F, /) -> F: ...
    @overload
    def resource(self, /, *, name: str = "", description: str = "") -> Callable[[F], F]: ...
    def resource(self, function: F | None = None, /, *, name: str = "", description: str = "") -> Any:
        """Adds a function whose result the model reads with `read_skill_resource`."""
        return self._adder("resources", function, name, description)

    @overload
    def script(self, function: F, /) -> F: ...
    @overload
    def script(self, /, *, name: str = "", description: str = "") -> Callable[[F], F]: ...
    def script(self, function: F | None = None, /, *, name: str = "", description: str = "") -> Any:
        """Adds a function that the model runs with `run_skill_script`."""
        return self._adder("scripts", function, name, description)

    def _adder(self, attribute: str, function: F | None, name: str, description: str) -> F | Callable[[F], F]:
        def add(function: F) -> F:
            added = SkillResource(name=name or function.__name__, content=function, description=description)
            setattr(self, attribute, (*getattr(self, attribute), added))
            return function

        return add(function) if function else add


_NAMELESS = Header("", "", "", model_invocable=True, user_invocable=True, forked=False, faults=())
