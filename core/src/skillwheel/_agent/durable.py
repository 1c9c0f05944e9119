"""Runs a session's operations as recorded steps of a durable engine.

Workflow code keeps the conversation and does no I/O. Each step may run on another worker, so it opens the skill it
needs, does one thing, and closes it.
"""

# No postponed annotations: Temporal's sandbox cannot resolve them when it decodes these types.
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import Any, Literal

from pydantic_ai import (
    AbstractToolset,
    ApprovalRequired,
    BinaryContent,
    CallDeferred,
    ModelRetry,
    RunContext,
    ToolDefinition,
    ToolFailed,
    ToolReturn,
    ToolsetTool,
)

from skillwheel._agent import events  # noqa: F401 (an engine must know these types before it decodes any)
from skillwheel._calls.approvals import refuse_other_version, tool_version, version_check
from skillwheel._calls.listing import Offer, Shown
from skillwheel._calls.operations import (
    CallRequest,
    CallResult,
    Description,
    Instructions,
    OwnSkills,
    ProducedFile,
    Traits,
    Upload,
)
from skillwheel._calls.run_context import note, noted_anywhere
from skillwheel._calls.session import Session
from skillwheel._calls.skill_code import validate_arguments
from skillwheel._calls.transfers import for_history
from skillwheel._catalog.skill import Origin, Skill
from skillwheel._errors import SkillError
from skillwheel._host.host import Host
from skillwheel._loading.failures import ANY_ARGUMENTS, UNLIMITED_RETRIES, as_tool_failure
from skillwheel._progress import UNTHINNED_REPORTS, Progress, show_recorded, watch_progress

_LOCATION = "location of the folders"


@dataclass(eq=False, repr=False)
class Step:
    """A request for one operation. Engines store it, so it is a stored format."""

    operation: Literal["offer", "browse", "load", "describe", "use", "save", "page", "own"]
    skill: str = ""
    text: str | None = None
    page: int = 1
    use: CallRequest | None = None
    state: Any = None
    shown: Shown = field(default_factory=Shown)
    attachment: BinaryContent | None = None
    is_new: bool = False
    location: str | None = None
    can_ask: bool = True
    made: bool | None = None
    """If the run has skills of its user's, whether any were made in the conversation."""


@dataclass(eq=False, repr=False)
class StepResult:
    """What came of a step. A failure is a value, since an engine would retry an exception without end.

    DBOS pickles it, so a new field needs a plain default, which a stored result then finds on the class.
    """

    text: str = ""
    tools: list[ToolDefinition] = field(default_factory=list)
    stateful: bool = False
    returned: ToolReturn[Any] | None = None
    state: Any = None
    signal: Literal["failed", "retry", "approval", "deferred", "outdated"] | None = None
    metadata: dict[str, Any] | None = None
    offer: Offer | None = None
    traits: Traits | None = None
    version: str = ""
    missing: Sequence[str] = ()
    produced: Sequence[ProducedFile] = ()
    tool_versions: dict[str, str] | None = None
    location: str | None = None
    progress: Sequence[Progress] = ()
    own: OwnSkills | None = None


async def perform_step(host: Host, ctx: RunContext[Any], step: Step) -> StepResult:
    """Does one step, on whichever worker the engine chose."""
    reports: deque[Progress] = deque(maxlen=UNTHINNED_REPORTS)

    async def record(report: Progress) -> None:
        reports.append(report)

    session = Session(await host.for_run(ctx), location=step.location, is_step=True)
    session.can_ask = step.can_ask
    async with watch_progress(record), aclosing(session):
        result = await _without_exceptions(session, ctx, step, strict=host.options["strict"])
    location = host.disk.identity() if session.used_private_folder and not host.disk.url else None
    return replace(result, produced=for_history(session.produced), location=location, progress=list(reports))


async def _without_exceptions(session: Session, ctx: RunContext[Any], step: Step, *, strict: bool) -> StepResult:
    try:
        with as_tool_failure(step.use.name if step.use else step.operation, strict=strict):
            return await _perform(session, ctx, step)
    except ToolFailed as failure:
        return StepResult(failure.message, signal="failed")
    except ModelRetry as retry:
        return StepResult(retry.message, signal="retry")
    except ApprovalRequired as approval:
        return StepResult(signal="approval", metadata=approval.metadata)
    except CallDeferred as deferral:
        return StepResult(signal="deferred", metadata=deferral.metadata)


async def _perform(session: Session, ctx: RunContext[Any], step: Step) -> StepResult:
    if step.operation == "own":
        return StepResult(own=await session.own(ctx, bool(step.made), step.text))
    if step.made is not None:
        await session.own(ctx, step.made)
    match step.operation:
        case "offer":
            return StepResult(offer=await session.offer(ctx, step.text, step.shown))
        case "browse":
            return StepResult(await session.browse(ctx, step.text, step.page))
        case "load":
            instructions = await session.load(ctx, step.skill, step.text)
            return StepResult(instructions.text, version=instructions.version, missing=instructions.missing)
        case "describe":
            tools, traits = await session.describe(ctx, step.skill)
            versions = {name: tool_version(tool.tool_def, traits.version) for name, tool in tools.items()}
            return StepResult(tools=[tool.tool_def for tool in tools.values()], traits=traits, tool_versions=versions)
        case "page":
            return StepResult(await session.page(ctx, step.skill, step.text or ""))
        case "save":
            assert step.attachment is not None
            [saved] = await session.save(ctx, step.skill, [(step.attachment, step.is_new)])
            return StepResult(str(saved), signal="failed" if isinstance(saved, SkillError) else None)
    use = step.use
    assert use is not None
    if use.kind == "tool":
        tools, traits = await session.describe(ctx, use.skill)
        tool = tools[use.name]
        try:  # The workflow knows the tool as it was recorded, and this worker may be of a later release.
            refuse_other_version(use.name, use.approved_version, tool_version(tool.tool_def, traits.version))
        except ToolFailed as failure:
            return StepResult(failure.message, signal="outdated")
        use = replace(use, args=await validate_arguments(ctx, tool, use.args))
    value, state = await session.use(ctx, use, step.state)
    return StepResult(returned=value if isinstance(value, ToolReturn) else ToolReturn(value), state=state)


class DurableOperations:
    """Stands in for a session in workflow code."""

    def __init__(
        self,
        owner: AbstractToolset[Any],
        dispatch: Callable[[RunContext[Any], Step], Awaitable[StepResult]],
        host: Host,
    ) -> None:
        self._owner, self._dispatch, self._host = owner, dispatch, host
        self._made: bool | None = None
        self._described: dict[str, Description] = {}
        self._tool_versions: dict[str, str] = {}
        self._location: str | None = None
        self.produced: list[ProducedFile] = []
        self.can_ask = True
        self.found_folder: bool | None = None  # A step on a worker that lacks the files fails instead.

    async def _step(self, ctx: RunContext[Any], step: Step) -> StepResult:
        self._location = self._location or noted_anywhere(ctx, _LOCATION)
        step = replace(step, location=self._location, made=step.made or self._made, can_ask=self.can_ask)
        result = await self._dispatch(ctx, step)
        self.produced += result.produced
        for report in result.progress:
            await show_recorded(report)
        if result.location:
            self._location = result.location
            note(ctx, _LOCATION, result.location)
        match result.signal:
            case "failed" | "outdated":
                if result.signal == "outdated" and step.use:
                    self._described.pop(step.use.skill, None)
                raise SkillError(result.text)
            case "retry":
                raise ModelRetry(result.text)
            case "approval":
                raise ApprovalRequired(result.metadata)
            case "deferred":
                raise CallDeferred(result.metadata)
        return result

    async def offer(self, ctx: RunContext[Any], query: str | None, shown: Shown) -> Offer:
        result = await self._step(ctx, Step("offer", text=query, shown=shown))
        return result.offer or Offer(result.text)

    async def own(self, ctx: RunContext[Any], made: bool, path: str | None = None) -> OwnSkills:
        own = (await self._step(ctx, Step("own", text=path, made=made))).own
        assert own is not None
        self._made = made if own.invocable else None
        self._described.pop(own.copied, None)
        self._host.take_own(starmap(_stand_in, own.invocable.items()))
        return own

    async def browse(self, ctx: RunContext[Any], query: str | None, page: int) -> str:
        return (await self._step(ctx, Step("browse", text=query, page=page))).text

    async def load(self, ctx: RunContext[Any], name: str, arguments: str | None) -> Instructions:
        result = await self._step(ctx, Step("load", name, arguments))
        return Instructions(result.text, result.version, result.missing)

    async def describe(self, ctx: RunContext[Any], name: str) -> Description:
        if name not in self._described:
            result = await self._step(ctx, Step("describe", name))
            traits = result.traits or Traits(result.stateful)
            self._tool_versions |= result.tool_versions or {}
            tools = {
                tool_def.name: ToolsetTool(
                    toolset=self._owner,
                    tool_def=tool_def,
                    max_retries=UNLIMITED_RETRIES,
                    args_validator=ANY_ARGUMENTS,
                    args_validator_func=version_check(tool_def.name, self._tool_versions.get(tool_def.name)),
                )
                for tool_def in result.tools
            }
            self._described[name] = Description(tools, traits)
        return self._described[name]

    async def page(self, ctx: RunContext[Any], name: str, text: str) -> str:
        return (await self._step(ctx, Step("page", name, text))).text

    async def save(self, ctx: RunContext[Any], name: str, uploads: Sequence[Upload]) -> list[str | SkillError]:
        saved: list[str | SkillError] = []
        for attachment, is_new in uploads:  # A step each, since engines limit the size of one.
            try:
                saved.append((await self._step(ctx, Step("save", name, attachment=attachment, is_new=is_new))).text)
            except SkillError as error:
                saved.append(error)
        return saved

    async def use(self, ctx: RunContext[Any], use: CallRequest, state: Any) -> CallResult:
        if use.kind == "tool" and ctx.tool_call_approved:
            use = replace(use, approved_version=self._tool_versions.get(use.name))
        result = await self._step(ctx, Step("use", use=use, state=state))
        return CallResult(result.returned, result.state)

    async def aclose(self) -> None:
        """Each step has closed what it opened."""


def _stand_in(name: str, invocable: tuple[bool, bool]) -> Skill:
    """Returns all that workflow code must know of a user's own skill, whose files are on the workers."""
    skill = Skill(name, origin=Origin("user", trusted=False))
    skill.model_invocable, skill.user_invocable = invocable
    return skill
