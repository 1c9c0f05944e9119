"""Gathers the plugins, and calls their hooks in pluggy's order. Its own call would let one that fails stop the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from skillwheel import _lazy
from skillwheel._catalog.hooks import Option
from skillwheel._catalog.sources.entry_points import PLUGINS_GROUP, SKILLS_GROUP, load_entry, scan_entry_points
from skillwheel._errors import Diagnostic, SkillError
from skillwheel._names import suggest
from skillwheel._what_to_install import what_to_install

if TYPE_CHECKING:
    import pluggy

T = TypeVar("T")

Failed = Callable[[str, Exception], object]
"""Is given the name of a plugin that raised, and its error."""


class Implementation(NamedTuple):
    """A function that answers a hook, with what to call its plugin and the names of the arguments that it takes."""

    label: str
    function: Callable[..., Any]
    argnames: Sequence[str]
    wrapper: bool = False


class Plugins:
    """The plugins of one discovery. One that is added later is called sooner, as in pluggy."""

    def __init__(self) -> None:
        self._manager: pluggy.PluginManager | None = None

    def _named(self) -> list[tuple[str, object]]:
        return self._manager.list_name_plugin() if self._manager else []

    def add(self, plugin: object, name: str | None = None) -> None:
        """Registers a module or object. One with a misspelt hook or argument raises, and is not kept."""
        self._manager, before = self._manager or _lazy.specifications.new_manager(), self._named()
        try:
            _lazy.specifications.register(self._manager, plugin, name and f"plugin {name}")
        except Exception:
            self._manager = _lazy.specifications.new_manager(before)  # A misspelt hook's name outlives its plugin.
            raise

    def copy(self) -> Plugins:
        """Returns the same plugins, to which others can be added."""
        copied = Plugins()
        copied._manager = _lazy.specifications.new_manager(self._named())
        return copied

    def __iter__(self) -> Iterator[object]:
        return (plugin for _, plugin in reversed(self._named()))

    def hook(self, name: str, *own: Implementation) -> Hook:
        """Returns the implementations of the hook `skillwheel_NAME`. The core's `own` give way only to `tryfirst`."""
        first, later = list[Implementation](), list(own)
        for one in getattr(self._manager.hook, f"skillwheel_{name}").get_hookimpls()[::-1] if self._manager else ():
            label = f"plugin {type(one.plugin).__name__}" if one.plugin_name.isdigit() else one.plugin_name
            (first if one.tryfirst else later).append(Implementation(label, one.function, one.argnames, one.wrapper))
        return Hook(first + later)


class Hook:
    """The implementations of one hook, in the order in which they are called. It is false if there are none."""

    def __init__(self, implementations: list[Implementation]) -> None:
        self._plain = [one for one in implementations if not one.wrapper]
        self._wrappers = [one for one in implementations if one.wrapper]

    def __bool__(self) -> bool:
        return bool(self._plain or self._wrappers)

    def collect(self, kind: Any, failed: Failed, **arguments: Any) -> list[Any]:
        """Returns the items of this kind that the plugins list. What one gave before it failed stays."""

        def call_each() -> list[list[Any]]:
            results: list[list[Any]] = []
            for implementation in self._plain:
                results.append([])
                with _isolated(implementation, failed):
                    _extend(results[-1], _call(implementation, arguments), kind)
            return [items for items in results if items]

        def checked(results: Iterable[Any]) -> list[list[Any]]:
            return [_extend([], items, kind) for items in results]

        return [item for items in self._wrapped(call_each, checked, failed, arguments) for item in items]

    def notify(self, failed: Failed, **arguments: Any) -> None:
        """Calls every plugin, and keeps no result."""

        def call_each() -> list[Any]:
            for implementation in self._plain:
                with _isolated(implementation, failed):
                    _call(implementation, arguments)
            return []

        self._wrapped(call_each, lambda result: result, failed, arguments)

    def first(self, failed: Failed, **arguments: Any) -> Any:
        """Returns the first true result, and asks no further plugin."""

        def call_each() -> Any:
            for implementation in self._plain:
                with _isolated(implementation, failed):
                    if result := _call(implementation, arguments):
                        return result
            return None

        return self._wrapped(call_each, lambda result: result, failed, arguments)

    def chain(self, argument: str, checked: Callable[[Any], T], failed: Failed, **arguments: Any) -> T:
        """Gives each plugin the result of the one before as `argument`, and returns the last result."""

        def call_each() -> T:
            value: T = arguments[argument]
            for implementation in self._plain:
                with _isolated(implementation, failed):
                    # A plugin gets a copy, so that one which fails halfway changes nothing.
                    result = _call(implementation, arguments | {argument: checked(value)})
                    value = value if result is None else checked(result)
            return value

        return self._wrapped(call_each, checked, failed, arguments)

    def _wrapped(
        self, call_each: Callable[[], T], checked: Callable[[Any], T], failed: Failed, arguments: Mapping[str, Any]
    ) -> T:
        """Runs the wrappers around the plain implementations. One that fails leaves the result as it was."""
        started = []
        for wrapper in self._wrappers:
            with _isolated(wrapper, failed):
                next(generator := _call(wrapper, arguments))
                started.append((wrapper, generator))
        result = call_each()
        for wrapper, generator in reversed(started):
            with _isolated(wrapper, failed):
                result = checked(_finish(generator, result))
        return result


@contextmanager
def _isolated(implementation: Implementation, failed: Failed) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        failed(implementation.label, error)


def _finish(wrapper: Any, result: object) -> object:
    try:
        wrapper.send(result)
    except StopIteration as returned:
        return returned.value
    raise SkillError("a wrapper may yield only once")


def _extend(items: list[Any], given: Iterable[Any] | None, kind: Any) -> list[Any]:
    for item in given or ():
        if not isinstance(item, kind):
            raise SkillError(f"it gave {item!r}, which is not what this hook returns")
        items.append(item)
    return items


def _call(implementation: Implementation, arguments: Mapping[str, Any]) -> Any:
    return implementation.function(*[arguments[name] for name in implementation.argnames])


class InstalledPlugins:
    """The plugins that are installed now, with `faults` for those that are broken, and the entries of `skills`."""

    def __init__(self) -> None:
        entries, self.faults = scan_entry_points(SKILLS_GROUP, PLUGINS_GROUP)
        self.plugins, self.skills = Plugins(), [entry for entry in entries if entry.group == SKILLS_GROUP]
        for entry in reversed(entries):
            if entry.group == PLUGINS_GROUP:
                try:
                    self.plugins.add(load_entry(entry.value), f"{entry.name} of {entry.distribution}")
                except (Exception, SystemExit) as error:
                    message = f"its plugin `{entry.name}` failed to load: {error!r}. Upgrade or uninstall it."
                    self.faults.append(Diagnostic(f"{entry.distribution} {entry.version}", message, "notice"))

    @cached_property
    def options(self) -> dict[str, Option]:
        """The options that they add, by keyword."""

        def failed(plugin: str, error: Exception) -> None:
            self.faults.append(Diagnostic(plugin, f"it could not list its options: {error!r}", "notice"))

        options: dict[str, Option] = {}
        for option in self.plugins.hook("options").collect(Option, failed):
            options.setdefault(option.keyword, option)
        return options

    def check_keywords(self, given: Iterable[str], others: Iterable[str]) -> None:
        """Raises if no plugin, installed or first-party, takes one of these. `others` are the caller's own."""
        for keyword in given:
            if not what_to_install(f"{keyword}=") and keyword not in self.options:
                raise SkillError(f"There is no option `{keyword}`.{suggest(keyword, {*others, *self.options})}")

    def asked_for(self, given: Mapping[str, Any]) -> list[object]:
        """Returns the plugins that put these options into effect, or raises if one is not installed."""
        made: list[object] = []
        for keyword, value in given.items():
            if value is None or value is False:
                continue
            if keyword not in self.options:
                raise SkillError("\n".join(map(str, (what_to_install(f"{keyword}="), *self.faults))))
            if not isinstance(value, self.options[keyword].types):
                raise SkillError(f"`{keyword}` does not take a value of type {type(value).__name__}.")
            made += self.options[keyword].make_plugins(value)
        return made
