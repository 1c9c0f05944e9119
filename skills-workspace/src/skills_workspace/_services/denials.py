"""Tells the model what confinement kept from a command, and how it can be granted."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from skills_workspace._services.askable import Askable
from skills_workspace.sandbox import Command, Finished, access_to, is_within
from skills_workspace.sandbox.proxy import Connection, HostPattern
from skillwheel import Skill

MAX_NAMED = 3
MAX_PATHS_CHECKED = 200

_NOT_PERMITTED = re.compile(r"(?i)permission denied|not permitted|read-only file|EACCES|EROFS")
_PATH = r"(?:/|~/|\$HOME/|\$\{HOME\}/|\.\./)"
_PATHS = re.compile(
    rf"""(?<=["'‘])({_PATH}[^"'’\n]{{1,500}})["'’]|(?<![\w/:.~}})*<-])({_PATH}[^\s"'’`;:,|&<>()]{{1,500}})"""
)
_SPEAKER = re.compile(r"(?m)^/[^:\n]*: (?:line )?\d+: ")
"""A shell starts a complaint with its own path, or its script's."""

_NOT_EXECUTABLE = 126
_NO_NETWORK = re.compile(
    r"(?i)resolve host|nodename nor servname|couldn.t connect|ENOTFOUND|connect.{0,40}not permitted"
)
_OF_ITS_OWN = ("/dev", "/proc", "/sys")


@dataclass(frozen=True)
class Denials:
    """Explains one call's denials.

    Attributes:
        askable: What the model may ask the user for, in this call.
        takes_hosts: Whether this code would get the hosts that the user grants.
        closed: Granted folders that are read-only themselves, since they hold something hidden.
    """

    skill: Skill
    command: Command
    askable: Askable
    takes_hosts: bool
    closed: Sequence[str] = ()

    def explain(self, finished: Finished, said: str) -> str:
        """Returns the sentences for all that was denied. `said` is what it printed about its trouble. It blocks."""
        failed = bool(finished.exit_code or finished.stopped)
        sentences = list(self._of_the_proxy(finished.refusals, failed=failed))
        if self.command.policy and (failed or said.strip()):
            sentences = sentences or list(self._of_the_kernel(finished))
            if not sentences and sys.platform == "darwin" and _NO_NETWORK.search(said):  # macOS reports no refusals.
                sentences.append(self._past_the_proxy("use the network"))
            sentences += self._of_files("" if finished.exit_code == _NOT_EXECUTABLE else said, failed=failed)
        return " ".join(sentences)

    def _of_the_proxy(self, refusals: Sequence[Connection], *, failed: bool) -> Iterator[str]:
        def hosts(kind: str) -> list[str]:
            return list(dict.fromkeys(one.pattern for one in refusals if one.refused == kind))[:MAX_NAMED]

        if closed := hosts("not_granted"):
            may_ask = self.takes_hosts and all(self.askable.has_host(HostPattern.parse(h)) for h in closed)
            fix = self._ask("hosts", closed) if may_ask else self._allow("network", closed)
            fix = fix if failed else f"The job may not need that. If it does: {fix}"  # Many programs call home.
            yield f"It runs confined, and may not connect to {', '.join(closed)}. {fix}"
        if private := hosts("private"):
            yield self._private(private)
        others = (one for one in refusals if one.refused == "unsafe" or (failed and one.refused == "unreachable"))
        yield from [one.reason for one in others][:MAX_NAMED]

    def _of_the_kernel(self, finished: Finished) -> Iterator[str]:
        def places(kind: str) -> list[str]:
            found = (Connection(one.address, one.port).pattern for one in finished.denied if one.kind == kind)
            return list(dict.fromkeys(found))[:MAX_NAMED]

        if places("unsupervised"):
            yield "It had no network, since the sandbox cannot filter connections on this machine."
        if private := places("private"):
            yield self._private(private)
        if own := places("loopback"):
            yield (
                f"It runs confined, with a loopback of its own, where nothing listens at {', '.join(own)}. "
                "A server that you start with `&` ends with its command. One that runs as a job does not, but may "
                "still be starting. "
                f"If that is a server of the host's, it is closed. {self._allow('network', own)}"
            )
        if taken := places("listen"):
            yield f"The port of {taken[0]} belongs to a server of the host's. Listen on another."
        if (public := places("public")) or places("resolver"):
            yield self._past_the_proxy(f"connect to {', '.join(public)}" if public else "look up a name")

    def _past_the_proxy(self, tried: str) -> str:
        return (
            f"It runs confined, and tried to {tried} without the proxy in $HTTPS_PROXY, which is its only way to "
            f"the network. If the program cannot use a proxy, it needs all of it. {self._allow('network', True)}"
        )

    def _private(self, hosts: list[str]) -> str:
        closed = f"It runs confined, and may not connect to {', '.join(hosts)}, since private addresses are closed."
        return f"{closed} {self._allow('network', hosts)}"

    def _of_files(self, said: str, *, failed: bool) -> Iterator[str]:
        assert self.command.policy is not None
        complaints = "\n".join(line for line in said.splitlines() if _NOT_PERMITTED.search(line))
        named = self._paths_in("\n".join(f'"{word}"' if word.startswith("/") else word for word in self.command.argv))
        named += self._paths_in(said) if failed or complaints or "o such file" in said else []
        if "not a git repository" in said:
            above = (folder for folder in Path(self.command.folder).parents if os.path.exists(folder / ".git"))
            named += [] if named[1:] or self._is_private_folder() else [str(folder) for folder in above][:1]
        access = access_to(self.command, list(dict.fromkeys(named))[:MAX_PATHS_CHECKED])
        hidden = [path for path, rule in access.items() if rule == "hide" and self._is_the_hosts(path)]
        outermost = [path for path in hidden if not any(is_within(path, other) for other in hidden if other != path)]
        refused = self._paths_in(_SPEAKER.sub("", complaints))
        read_only = [path for path in refused if access.get(path) in ("read", "hide")]
        if real := self._missed_in_tmp(said):
            yield f"This program cannot reach the conversation's /tmp by that name. Give it {real}."
        elif complaints and self.closed:
            yield (
                f"Commands cannot add, remove or rename entries directly in {', '.join(self.closed[:MAX_NAMED])}, or "
                "read the keys there. They can change its files in place, and its subfolders. `write` can add a file."
            )
        elif hidden := outermost[:MAX_NAMED]:
            yield f"It runs confined, and cannot see {', '.join(hidden)}. {self._fix('read', hidden)}"
        elif read_only := read_only[:MAX_NAMED]:
            yield f"It runs confined, and cannot change {', '.join(read_only)}. {self._fix('write', read_only)}"
        elif complaints and not (refused and all(access.get(path) == "write" for path in refused)):
            fix = "If it must read or change a path outside that, it needs a grant."
            yield f"It runs confined to the working folder. {fix} {self._fix('write', ['PATH'])}"

    def _missed_in_tmp(self, said: str) -> str | None:
        """Under Landlock, a path is not led to the conversation's /tmp if it comes with an open folder, as in tar."""
        temporary = self.command.policy.temporary if self.command.policy else None
        for path in self._paths_in("\n".join(line for line in said.splitlines() if "Cannot stat" in line)):
            if temporary and is_within(path, "/tmp") and os.path.exists(real := temporary + path.removeprefix("/tmp")):
                return real
        return None

    def _is_private_folder(self) -> bool:
        private = self.command.policy.private if self.command.policy else ()
        return any(is_within(os.fspath(self.command.folder), folder) for folder in private)

    def _paths_in(self, text: str) -> list[str]:
        """Returns the paths that a text names. One in the home folder means the user's, unless the command has it."""
        paths = []
        for quoted, bare in _PATHS.findall(text)[:MAX_PATHS_CHECKED]:
            path, home = quoted or bare.rstrip("."), os.fspath(self.command.home or "")
            inner = re.sub(rf"^(?:~|\$HOME|\$\{{HOME\}}|{re.escape(home or '~')})/", "", path)
            if inner != path and os.path.lexists(os.path.join(home, inner)):
                path = os.path.join(home, inner)
            elif inner != path and os.path.lexists(users := os.path.expanduser(f"~/{inner.partition('/')[0]}")):
                path = os.path.join(os.path.dirname(users), inner)
            elif inner != path:
                continue
            if path.isprintable():
                paths.append(os.path.normpath(os.path.join(self.command.folder, path)))
        return paths

    def _is_the_hosts(self, path: str) -> bool:
        """Tells a path from other text with a slash. Only its start is looked up, so that it reveals little."""
        start, policy = Path(*Path(path).parts[:3]), self.command.policy
        if path in ("/", "/tmp") or any(is_within(path, folder) for folder in _OF_ITS_OWN):
            return False
        if is_within(path, "/tmp") and policy and os.path.lexists(f"{policy.temporary}{path.removeprefix('/tmp')}"):
            return False
        return os.path.lexists(start)

    def _fix(self, right: str, paths: list[str]) -> str:
        may_ask = bool(self.askable) if paths == ["PATH"] else all(map(self.askable.has_path, paths))
        return self._ask(right, paths) if may_ask else self._allow(right, paths)

    def _ask(self, argument: str, things: list[str]) -> str:
        return f"Ask the user with `workspace__request_access({argument}={json.dumps(things, ensure_ascii=False)})`."

    def _allow(self, right: str, things: list[str] | bool) -> str:
        if self.skill.origin.kind == "user":
            return "The scripts of a user's own skill have only the working folder, and no network."
        value = things if things is True else json.dumps(things, ensure_ascii=False)
        option = f'allow={{"{self.skill.name}": {{"{right}": {value}}}}}'
        return f"Tell the user that the application can grant it, with `{option}`."
