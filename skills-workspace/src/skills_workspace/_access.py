"""The workspace skill's side of grants: its tool for asking, what it tells the model, and granted files."""

import os
from collections.abc import Awaitable, Callable

import anyio.to_thread

from skills_workspace._paths import expanded
from skills_workspace._running.confinement import is_confined
from skills_workspace._running.grants import application_grants, standing_grants, with_the_users
from skills_workspace._running.policy import Code, Grants, rights_of
from skills_workspace._running.visibility import base_policy
from skills_workspace._services import asking
from skills_workspace._services.askable import Askable
from skills_workspace.sandbox import Command, Policy, access_to, is_within
from skillwheel import SkillError
from skillwheel.credentials import is_env_file
from skillwheel.running import SkillCall, current_call

MAX_HOSTS_LISTED = 25


def asking_tool(askable: Askable) -> Callable[..., Awaitable[str]]:
    """Returns `request_access`."""

    async def request_access(
        reason: str, hosts: list[str] | None = None, read: list[str] | None = None, write: list[str] | None = None
    ) -> str:
        """Ask the user to let commands and scripts reach more. Ask for the least that will do, and wait for the answer.

        Args:
            reason: Why, in one plain sentence for the user.
            hosts: Public hosts, as "api.github.com".
            read: Files or folders to read.
            write: Files or folders to read and change.
        """
        return await asking.request_access(current_call(), askable, hosts or [], read or [], write or [])

    return request_access


async def briefing(askable: Askable) -> str:
    """Returns what the model should know of its commands' network and keys, and of what it may ask for."""
    call, sentences = current_call(), []
    network = rights_of(Code(), await application_grants(call), Policy()).policy.network
    if confined := await is_confined(call):
        hosts = list(dict.fromkeys([*network.hosts, *(host for secret in network.secrets for host in secret.hosts)]))
        listed = ", ".join(hosts[:MAX_HOSTS_LISTED]) + (" and a few more" if hosts[MAX_HOSTS_LISTED:] else "")
        if not network.public:
            sentences.append(f"Commands can reach only {listed}." if hosts else "Commands have no network.")
    for secret in network.secrets:
        where = f"in headers and queries sent to {', '.join(secret.hosts)}"
        sentences.append(f"${secret.variable} is set to a placeholder, which works as the key {where}.")
    if askable and confined and call.can_ask:
        sentences.append(f"`request_access` can ask for more, within: {askable}.")
    return " ".join(sentences)


async def admitted(path: str, *, to_write: bool = False) -> str:
    """Returns a path for the file tools. One that was granted to commands is opened to this call's folder too."""
    return await granted_path(path, to_write=to_write) or path


async def granted_path(path: str, *, to_write: bool = False) -> str | None:
    """Returns the real path of what was granted outside the working folder, and opens it to this call's folder."""
    call = current_call()
    given = expanded(call.folder, path)
    if call.folder.path is None or "\0" in given or not (os.path.isabs(given) or given.startswith(("~/", ".."))):
        return None
    grants = await with_the_users(call, standing_grants(call))
    return await anyio.to_thread.run_sync(_admit, call, grants, given, to_write)


def _admit(call: SkillCall, grants: Grants, path: str, to_write: bool) -> str | None:
    assert call.folder.path is not None
    granted = rights_of(Code(), grants, Policy()).policy
    real = os.path.realpath(call.folder.path / os.path.expanduser(path))
    is_granted = any(is_within(real, os.path.realpath(place)) for place in (*granted.read, *granted.write))
    if not is_granted or any(is_within(real, str(own)) for own in (call.folder.path, call.folder.temporary())):
        return None
    if is_env_file(os.path.basename(real)):
        raise SkillError(f"{path!r} may hold the user's keys, so this tool leaves it alone, even in a granted folder.")
    policy = rights_of(Code(), grants, base_policy(call, (), grants)).policy
    access = access_to(Command((), call.folder.path, policy), [real])[real]
    if access == "hide":
        return None
    if to_write and access == "read":
        raise SkillError(f"{path!r} was granted for reading only.")
    call.folder.admit(real)
    return real
