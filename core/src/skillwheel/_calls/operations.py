"""What a run asks to have done, and what comes of it. A durable engine stores these, so they are a stored format."""

# No postponed annotations: Temporal's sandbox cannot resolve them when it decodes these types.
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol
from urllib.parse import quote, unquote_to_bytes

from pydantic_ai import ApprovalRequired, BinaryContent, RunContext, ToolsetTool

from skillwheel._calls.listing import Offer, Shown
from skillwheel._errors import SkillError
from skillwheel._names import storable

# DBOS pickles the module of each class in a result, and stored records have this name.
sys.modules["skillwheel._runtime.operations"] = sys.modules[__name__]


@dataclass(eq=False, repr=False)
class CallRequest:
    """A request to call a skill's tool, read a resource or run a script.

    Attributes:
        in_use: The skills that the conversation has loaded.
        can_ask: Whether the agent has a way to ask for approval.
        paged: Whether a model reads the result, so that a long one must come in pages.
        approved_version: The version of what the approval was asked for, if the history has it.
        is_out_of_turn: Whether an earlier call of the same response still waits for approval.
    """

    skill: str
    kind: Literal["tool", "resource", "script"]
    name: str
    args: Any = None
    offset: int = 0
    stdin: str | None = None
    in_use: Sequence[str] = ()
    can_ask: bool = True
    paged: bool = False
    approved_version: str | None = None
    is_out_of_turn: bool = False


def waiting_for_its_turn() -> ApprovalRequired:
    """Returns what defers a call that is out of turn. Asking for approval is the only way to be called again."""
    return ApprovalRequired(metadata={"reason": "it follows a call that needs approval", "only_waits": True})


class CallResult(NamedTuple):
    """A call's result, and the skill's state as JSON values if the call changed it."""

    value: Any
    state: Any = None


@dataclass(eq=False, repr=False)
class Instructions:
    """A skill's text as the model gets it, its `text_version`, and what it needs that the run lacks."""

    text: str
    version: str = ""
    missing: Sequence[str] = ()


@dataclass(eq=False, repr=False)
class Traits:
    """What a conversation must know of an open skill.

    Attributes:
        stateful: Whether it has state, so that its calls must take turns.
        version: It differs whenever the skill's instructions or its package's version do.
        text_version: It differs also when the folder that its instructions name has moved.
        brings: The skills that are loaded with it.
        uses_files: Whether it works on the files that the user attached.
        is_companion: Whether it arrives with other skills.
        takes_arguments: Whether its instructions hold the text that it is given.
        subagent: The fields of its package's `Subagent` that can be stored.
    """

    stateful: bool = False
    version: str = ""
    text_version: str = ""
    brings: Sequence[str] = ()
    uses_files: bool = False
    is_companion: bool = False
    takes_arguments: bool = False
    subagent: dict[str, Any] | None = None


class Description(NamedTuple):
    """What an open skill offers in this step."""

    tools: dict[str, ToolsetTool[Any]]
    traits: Traits


@dataclass(eq=False, repr=False)
class OwnSkills:
    """The menu of a user's own skills, whether the model and the user may invoke each, and the one just copied."""

    menu: str
    invocable: dict[str, tuple[bool, bool]]
    copied: str = ""


@dataclass(eq=False, repr=False)
class ProducedFile:
    """A file that a call made or changed.

    Attributes:
        name: Its relative path.
        folder: Its folder, if that is the application's own and on this machine.
        quoted: The bytes of a name that is not UTF-8, as from an old archive, and so cannot be stored as JSON.
        private: Whether it is in the conversation's own folder.
        conversation: The name of the conversation's folders.
        disk: The identity of the place that held them.
        deliverable: Whether it is for the user.
        listing: The record that lists it with the call's other files, if those were many.
        removed: Whether the call deleted it instead, on another machine, where nobody can look later.
    """

    name: str
    folder: str | None = None
    quoted: str | None = None
    private: bool = False
    conversation: str = ""
    disk: str = ""
    deliverable: bool = False
    listing: str | None = None
    removed: bool = False

    def named(self, name: str, deliverable: bool, listing: str | None) -> "ProducedFile":
        """Returns the record of a file in the same place, given its name as the file system has it."""
        quoted = None if (readable := storable(name)) == name else quote(os.fsencode(name))
        return replace(self, name=readable, quoted=quoted, deliverable=deliverable, listing=listing)

    @property
    def relative_path(self) -> str:
        """Its name as the file system has it."""
        return os.fsdecode(unquote_to_bytes(self.quoted)) if self.quoted else self.name


Upload = tuple[BinaryContent, bool]
"""An attachment, and whether it came with this run's message."""


class Operations(Protocol):
    """What a run needs done. `Session` does it here and now; a durable run has each recorded.

    Attributes:
        produced: The files that calls have produced, failed calls too. The caller takes them out.
        found_folder: Whether the conversation's own folder existed when a call first used it, or None until then.
        can_ask: Whether the agent has a way to ask for approval. A skill may offer other tools if it has.
    """

    produced: list[ProducedFile]
    found_folder: bool | None
    can_ask: bool

    async def offer(self, ctx: RunContext[Any], query: str | None, shown: Shown) -> Offer: ...
    async def own(self, ctx: RunContext[Any], made: bool, path: str | None = None) -> OwnSkills: ...
    async def browse(self, ctx: RunContext[Any], query: str | None, page: int) -> str: ...
    async def load(self, ctx: RunContext[Any], name: str, arguments: str | None) -> Instructions: ...
    async def describe(self, ctx: RunContext[Any], name: str) -> Description: ...
    async def use(self, ctx: RunContext[Any], use: CallRequest, state: Any) -> CallResult: ...
    async def save(self, ctx: RunContext[Any], name: str, uploads: Sequence[Upload]) -> list[str | SkillError]: ...
    async def page(self, ctx: RunContext[Any], name: str, text: str) -> str: ...
    async def aclose(self) -> None: ...
