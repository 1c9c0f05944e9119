"""`agent_plugins=`: gives each part of each plugin a name of its own, as a skill."""

from __future__ import annotations

import os
import stat
from collections import Counter
from collections.abc import Awaitable, Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from skillwheel import Diagnostic, Origin, ProjectFolder, Skill, SkillError, SkillNotFoundError
from skillwheel._mcp.agent_plugins.finding import MANIFESTS, Search, has_a_plugin_or_nothing
from skillwheel._mcp.agent_plugins.records import Contents, Server
from skillwheel._mcp.agent_plugins.server_skill import PluginServer
from skillwheel.cache import file_stamp
from skillwheel.plugin import SkillDocument, SkillFolder, SourceRequest, hookimpl

if TYPE_CHECKING:
    from pydantic_ai import RunContext

ValuesOfPlugin = Callable[["RunContext[Any]", str], Mapping[str, str] | Awaitable[Mapping[str, str] | None] | None]

_INVALID = "Agent Plugins allows only valid skills, and "
_TOO_LONG = f"its description is over {SkillDocument.MAX_DESCRIPTION_LENGTH:,} characters. Shorten it."


class AgentPlugins:
    """A plugin, or a folder of plugins, with what its servers are given. It goes in `agent_plugins=[...]`.

    Args:
        path: The folder. Naming it trusts its scripts, and the commands of its servers.
        env: The variables that its servers get: their names, a mapping, or a function of the `RunContext` and a
            plugin's name, sync or async, that returns one user's.
        requires_approval: Whether every call to its servers needs approval.
        options: `connect_timeout`, `timeout` and `max_processes`, as for `skill_from_mcp`.

    Raises:
        SkillError: The folder does not exist, or an argument is wrong.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        env: Mapping[str, str] | Iterable[str] | ValuesOfPlugin = (),
        requires_approval: bool = False,
        **options: float,
    ) -> None:
        self.path, self.trusted = os.path.abspath(os.path.expanduser(path)), not isinstance(path, ProjectFolder)
        if not os.fspath(path) or not os.path.isdir(self.path):
            raise SkillNotFoundError(f"The plugin folder {os.fspath(path)!r} does not exist (looked for {self.path}).")
        self.env = env if callable(env) or isinstance(env, Mapping) else [env] if isinstance(env, str) else list(env)
        self.policy = {"approval": bool(requires_approval), **options}
        if options:
            from skillwheel._mcp.client.policy import ServerPolicy

            for name in options.keys() - {"connect_timeout", "timeout", "max_processes"}:
                raise SkillError(f"AgentPlugins has no option `{name}`.")
            ServerPolicy(**self.policy)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return f"AgentPlugins({self.path!r})"

    async def variables(self, ctx: RunContext[Any], plugin: str) -> dict[str, str]:
        """Returns the variables that a plugin's servers get in one run."""
        from skillwheel._mcp.client.address import as_texts, ask

        if isinstance(self.env, list):
            return {name: os.environ[name] for name in self.env if name in os.environ}
        return as_texts("env", await ask(self.env, ctx, plugin) or {} if callable(self.env) else self.env)


def as_folder(given: object) -> AgentPlugins:
    """Reads one item of the option. On the command line, `FOLDER=NAME,NAME` names variables."""
    if isinstance(given, str) and not os.path.exists(given) and "=" in given:
        path, _, names = given.rpartition("=")
        return AgentPlugins(path, env=[name.strip() for name in names.split(",")])
    if isinstance(given, str | os.PathLike):
        return AgentPlugins(given)
    if not isinstance(given, AgentPlugins):
        raise SkillError(f"`agent_plugins` takes folders and AgentPlugins objects, not {given!r}.")
    return given


class _Plugin(NamedTuple):
    root: str
    contents: Contents
    given: AgentPlugins
    skills: list[Skill]


class PluginSource:
    """The source of all the plugins of one discovery, since their names depend on one another."""

    def __init__(self, folders: list[AgentPlugins]) -> None:
        self._folders = folders
        self._identity = [folder.path for folder in folders]
        for folder in folders:
            if not has_a_plugin_or_nothing(folder.path):
                raise SkillError(
                    f"{folder.path} holds no plugin: no folder there has {', '.join(MANIFESTS)}. "
                    "Give a folder of skills as `directories`, or with --dir."
                )

    @hookimpl(wrapper=True)
    def skillwheel_sources(self, request: SourceRequest) -> Generator[None, list[list[Any]], list[list[Any]]]:
        """Comes after every other source, whose skills keep their names."""
        others = yield
        faults: list[Diagnostic] = []
        plugins = self._find(faults)
        self._read_skills(plugins, faults)
        # A plugin that is also given as a plain folder is still one plugin.
        if request.directories:
            own = {skill.path for plugin in plugins for skill in plugin.skills}
            others = [[item for item in items if getattr(item, "path", None) not in own] for items in others]
        taken = {item.name for items in (request.skills, *others) for item in items if isinstance(item, Skill)}
        skills = _name_skills(plugins, taken)
        return [*others, [*faults, *skills, *_servers(plugins, taken, faults)]]

    def _find(self, faults: list[Diagnostic]) -> list[_Plugin]:
        search, plugins = Search(self._identity), dict[str, _Plugin]()
        for given in self._folders:
            for root, contents in search.plugins_in(given.path):
                if (first := plugins.get(contents.name)) is None:
                    faults += [Diagnostic(*fault) for fault in contents.faults]  # type: ignore[arg-type]
                    if contents.name:
                        plugins[contents.name] = _Plugin(root, contents, given, [])
                elif first.contents.real_root != contents.real_root:
                    message = f"the plugin `{contents.name}` is shadowed by the one in {first.root}. Rename one."
                    faults.append(Diagnostic(root, message, "shadowed"))
                elif root == given.path and first.root != first.given.path:
                    plugins[contents.name] = first._replace(given=given)  # What is said of it alone counts.
        search.save()
        faults += search.faults
        return list(plugins.values())

    def _read_skills(self, plugins: list[_Plugin], faults: list[Diagnostic]) -> None:
        stamps: dict[str, int] = {}
        origins: dict[str, Origin] = {}
        owners = {plugin.root: plugin for plugin in plugins}
        for plugin in plugins:
            contents, origin = plugin.contents, Origin("plugin", plugin.root, None, None, None, plugin.given.trusted)
            files = contents.skills
            if contents.commands or contents.agents:
                files = [*files, *(file for file, _ in (*contents.commands, *contents.agents))]
            for file in files:
                try:
                    status = os.lstat(file)
                    if stat.S_ISLNK(status.st_mode):
                        status = _follow(file, contents.real_root)
                except OSError:
                    continue
                except SkillError as error:
                    faults.append(Diagnostic(file, str(error)))
                    continue
                stamps[file], origins[file] = file_stamp(status, file), origin
        commands = {file: name for plugin in plugins for file, name in plugin.contents.commands}
        agents = {file for plugin in plugins for file, _ in plugin.contents.agents}
        invalid = set[str]()
        for item in SkillFolder.read_files(self._identity, stamps, origins):
            if isinstance(item, Diagnostic):
                if item.kind != "notice":
                    faults.append(item)
                elif item.place in commands or item.place in agents:
                    pass  # A command or an agent needs neither a name nor a header.
                elif item.place in origins and owners[origins[item.place].location].contents.is_standard:
                    invalid.add(item.place)
                    faults.append(replace(item, kind="skipped", message=_INVALID + item.message))
                else:
                    faults.append(item)
                continue
            plugin = owners[item.origin.location]
            if invalid and str(item.path) in invalid:
                continue
            if len(item.description) > SkillDocument.MAX_DESCRIPTION_LENGTH and _is_standard_skill(item, plugin):
                faults.append(Diagnostic(str(item.path), _INVALID + _TOO_LONG, skill=item.name))
                continue
            plugin.skills.append(item)
            if plugin.contents.commands or plugin.contents.agents:
                if (file := str(item.path)) in commands:
                    item.name, item.model_invocable = commands[file], False
                elif file in agents:
                    item.forked = True


def _is_standard_skill(skill: Skill, plugin: _Plugin) -> bool:
    return plugin.contents.is_standard and str(skill.path) in plugin.contents.skills


def _follow(link: str, real_root: str) -> os.stat_result:
    from skillwheel._mcp.agent_plugins.standard import inside

    inside(real_root, link, "it")
    return os.stat(link) if os.path.exists(link) else os.lstat(link)


def _name_skills(plugins: list[_Plugin], taken: set[str]) -> list[Skill]:
    """Renames the skills whose names clash, and adds every name to `taken`."""
    for plugin in plugins:
        if plugin.contents.commands or plugin.contents.agents:
            _tell_apart(plugin.skills)
    skills = [skill for plugin in plugins for skill in plugin.skills]
    names = {skill.name for skill in skills}
    if len(names) < len(skills) or not taken.isdisjoint(names):
        counts = Counter(name for plugin in plugins for name in {skill.name for skill in plugin.skills})
        for plugin in plugins:
            for skill in plugin.skills:
                if counts[skill.name] > 1 or skill.name in taken:
                    skill.name = f"{plugin.contents.name}:{skill.name}"
    taken |= names
    return skills


def _tell_apart(skills: list[Skill]) -> None:
    """A command or an agent often has the name of the skill that it goes with."""
    seen = set[str]()
    for skill in sorted(skills, key=lambda skill: not str(skill.path).endswith("SKILL.md")):
        if skill.name in seen and not str(skill.path).endswith("SKILL.md"):
            skill.name += "-agent" if skill.model_invocable else "-command"
        seen.add(skill.name)


def _servers(plugins: list[_Plugin], taken: set[str], faults: list[Diagnostic]) -> Iterator[Skill]:
    """Yields each server once, and tells the plugins' skills of theirs."""
    same: dict[str, list[tuple[_Plugin, Server]]] = {}
    variables: dict[str, object] = {}
    for plugin in plugins:
        if plugin.contents.servers and not plugin.given.trusted:
            untrusted = "its servers are not started, since it came with a project. To trust it, name its folder."
            faults.append(Diagnostic(plugin.root, untrusted, "notice"))
            continue
        for fields in plugin.contents.servers:
            server = tuple.__new__(Server, fields)
            key, env = server.identity, plugin.given.env
            if env and server.takes_variables and variables.setdefault(key, env) != env:
                key += plugin.root  # It would otherwise work with another plugin's account or database.
            same.setdefault(key, []).append((plugin, server))
    named: dict[str, dict[str, str]] = {}
    for users in same.values():
        first, server = users[0]
        choices = (server.name, f"{server.name}-server", f"{first.contents.name}:{server.name}-server")
        taken.add(name := next((choice for choice in choices if choice not in taken), choices[-1]))
        for plugin, own in users:
            named.setdefault(plugin.root, {})[own.name] = name
        plugin, server = max(users, key=lambda user: bool(user[0].given.env))
        # One plugin must not be a way around the approval that another's server needs.
        policy = plugin.given.policy | {"approval": any(user.given.policy["approval"] for user, _ in users)}
        names = [user.contents.name for user, _ in users]
        yield PluginServer(name, server, names, plugin.contents, plugin.given.variables, policy)
    for plugin in plugins:
        if servers := named.get(plugin.root):
            every, of_agents = tuple(dict.fromkeys(servers.values())), dict(plugin.contents.agents)
            for skill in plugin.skills:
                own_servers = of_agents.get(str(skill.path)) if of_agents else None
                skill.servers = every if own_servers is None else tuple(servers[name] for name in own_servers)
