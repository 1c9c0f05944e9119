"""Turns the arguments of `install` into packages, and what was installed into an answer."""

import os
from dataclasses import dataclass

from skills_workspace._access import admitted
from skills_workspace._encodings import decoded
from skills_workspace._files import suggesting_a_name
from skills_workspace._installing import installs, lists
from skills_workspace._installing.names import program_packages, refuse_unlisted
from skills_workspace._paths import expanded
from skillwheel import SkillError, working_folder
from skillwheel.commands import read_skill_file

MAX_LIST_BYTES = 2 * 2**20
MAX_NAMES_SHOWN = 20


@dataclass(frozen=True)
class Request:
    """The packages of each ecosystem, and what was passed over in the files that listed them."""

    wanted: dict[str, dict[str, str]]
    left_out: list[str]

    @classmethod
    async def of(cls, python: list[str], node: list[str], programs: list[str], allowed: bool | list[str]) -> "Request":
        """Reads and checks what a model asks for. Asking for nothing means the lists at the top of the folder."""
        if not (python or node or programs):
            python = ["requirements.txt"] if await working_folder().exists("requirements.txt") else []
            node = ["package.json"] if await working_folder().exists("package.json") else []
        if not (python or node or programs):
            raise SkillError("Name at least one package, in `python`, `node` or `programs`.")
        pypi, npm = await lists.for_python(python, _read), await lists.for_node(node, _read)
        wanted = {"python": pypi.packages, "node": npm.packages, "programs": program_packages(programs)}
        request = cls(wanted, pypi.left_out + npm.left_out)
        if not any(wanted.values()):
            raise SkillError(f"The file names no package to install.{request._passed_over()}")
        if isinstance(allowed, list):
            refuse_unlisted([name for packages in wanted.values() for name in packages], allowed)
        return request

    async def install(self) -> str:
        """Installs the packages, and says what was done and what was not."""
        installed, skipped = await installs.add(self.wanted)
        scripts = f" The install scripts of {_some(skipped)} were not run, so these may not work." if skipped else ""
        return f"Installed {', '.join(installed)}.{scripts}{self._passed_over()}"

    def _passed_over(self) -> str:
        return f" Only names and versions are taken, so it left out {_some(self.left_out)}." if self.left_out else ""


async def _read(path: str) -> str:
    if os.path.isabs(path) and isinstance(text := await read_skill_file(path), str):
        return text
    folder = working_folder()
    file = expanded(folder, await admitted(path))
    async with suggesting_a_name(folder, file):
        data = await folder.read_bytes(file, MAX_LIST_BYTES)
    # Names and versions are ASCII, so it does not matter in which encoding a comment is.
    return decoded(path, data, errors="replace").text


def _some(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMES_SHOWN} more" if len(names) > MAX_NAMES_SHOWN else ""
    return ", ".join(names[:MAX_NAMES_SHOWN]) + more
