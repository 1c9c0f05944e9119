"""Reads a skill's scripts for the modules and programs that they use. Nothing is run, and no comment counts."""

import ast
import re
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from itertools import dropwhile, pairwise
from pathlib import Path
from typing import NamedTuple

from skills_workspace.sandbox import find_program, library_path
from skillwheel.running import script_at, script_imports

MAX_FILES_READ = 100
MAX_BYTES_READ = 300_000
MAX_REPOSITORY_DEPTH = 4

_UNREAD = "code beyond these limits, which could start anything"

# Comments and other strings are matched too, so that nothing in them is taken for an import.
_JAVASCRIPT = re.compile(
    r"""(?:\bfrom|\bimport|\brequire)\s*\(?\s*['"]([^'"\n]+)['"]"""
    r"""|//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)|'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|`(?:[^`\\]|\\.)*`"""
)
_NODE_PACKAGE = re.compile(r"(?:@[\w.-]+/)?\w[\w.-]*(?=/|$)")
_NODE_ENDINGS = ("", ".js", ".ts", ".mjs", ".cjs", "/index.js", "/index.ts")
_SHELL_WORD = re.compile(
    r"""(?P<comment>\#[^\n]*)|<<-?\s*['"]?(?P<end>\w+)['"]?[^\n]*\n(?P<here>[\s\S]*?)(?:^\s*(?P=end)$|\Z)"""
    r"""|(?P<break>[\n;|&()`])|(?:'[^']*'|"(?:[^"\\]|\\[\s\S])*"|\\[\s\S]|[^\s;|&()`'"\\<])+""",
    re.MULTILINE,
)
_BEFORE_A_PROGRAM = re.compile(r"\w+=[\s\S]*|-\w+|!|\{|if|then|elif|else|do|while|until|time|env|exec|command|npx")
_NAMED_INTERPRETER = r"\.|source|(?:ba|z)?sh|python[\d.]*|node|bun|deno|tsx|uv|perl|ruby|php|Rscript"
_INTERPRETER = re.compile(rf"{_NAMED_INTERPRETER}|\$.*")
_FUNCTION_THAT_STARTS = r"system|popen|(?:exec|spawn)[lv]p?e?|posix_spawnp?|create_subprocess_\w+|exec_module"
_MODULE_THAT_STARTS = re.compile(
    rf"(?:subprocess|runpy|pty|pexpect|sh|plumbum|ctypes|pytest|unittest)(?:\..*)?|\w+\.(?:{_FUNCTION_THAT_STARTS})"
)
_STARTS_IN_JAVASCRIPT = re.compile(
    r"\b(?:child_process|execa|vm|worker_threads|eval|Bun|(?:require|import)(?=\s*\())\b"
)
_MISSING = re.compile(
    r"""(?i)(?:No module named|Cannot find (?:module|package)|Missing optional dependency|`Import)"""
    r""" ['"`]?((?:@[\w.-]+/)?[\w-]+)|(?<![\w.-])([\w.-]+): (?:command )?not found"""
)


class Uses(NamedTuple):
    """What code uses: Python modules by their dotted names, npm packages, programs, and other files by path.

    `starts` has the means by which it could run a file that is not its own, such as `subprocess` or `bash "$f"`.
    """

    modules: set[str]
    packages: set[str]
    programs: set[str]
    files: set[str]
    starts: set[str]


def source_of(path: Path) -> str:
    """Returns the start of a file, or nothing if it cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(MAX_BYTES_READ).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return ""


def uses_in(source: str, language: str) -> Uses:
    """Returns what one piece of code uses."""
    uses = Uses(set(), set(), set(), set(), set())
    if language == "python":
        uses.modules.update(script_imports(source))
        uses.starts.update(_starts_in_python(source))
    elif language in ("javascript", "typescript"):
        uses.starts.update(_STARTS_IN_JAVASCRIPT.findall(_JAVASCRIPT.sub(lambda found: found[1] or "", source)))
        for name in filter(None, _JAVASCRIPT.findall(source)):
            uses.files.update(name + ending for ending in _NODE_ENDINGS if name.startswith("."))
            uses.packages.update([package[0]] if (package := _NODE_PACKAGE.match(name)) else [])
    elif language == "shell":
        for program, *arguments in _commands(source):
            uses.programs.add(program)
            uses.files.update([program, *(arguments if _INTERPRETER.fullmatch(Path(program).name or ".") else ())])
            for option, value in pairwise(arguments) if Path(program).name.startswith("python") else ():
                uses.modules.update({"-m": [value], "-c": script_imports(value)}.get(option, ()))
            uses.starts.update(_starts_in_command(program, arguments))
    elif language == "other":
        uses.starts.add("its interpreter")
    uses.starts.update(filter(_MODULE_THAT_STARTS.fullmatch, uses.modules))
    return uses


def _starts_in_python(source: str) -> Iterator[str]:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Name) and node.id in ("exec", "eval"):
                yield node.id
            elif isinstance(node, ast.Attribute) and re.fullmatch(_FUNCTION_THAT_STARTS, node.attr):
                yield from () if getattr(node.value, "id", "") == "platform" else [node.attr]


def _starts_in_command(program: str, arguments: list[str]) -> Iterator[str]:
    """Yields the word that says which file a command runs, unless that is fixed and outside the model's folders."""
    name = Path(program).name or "."
    if name in ("eval", "xargs", "pytest") or "-exec" in arguments:
        yield name
    if re.fullmatch(_NAMED_INTERPRETER, name):
        is_inline = name != "." and "sh" not in name and not {"-c", "-m", "-e"}.isdisjoint(arguments[:2])
        program = "" if is_inline else next((word for word in arguments if not word.startswith("-")), name)
    elif not re.search(r"[$/]", program):
        return
    if program and (program.startswith("/tmp/") or not program.startswith("/")):
        yield program


def _commands(source: str) -> Iterator[list[str]]:
    """Yields the words of each command in shell code. A here-document is given as the value of a `-c`."""
    words: list[str] = []
    for token in _SHELL_WORD.finditer(f"{source}\n"):
        if token["break"]:
            if command := list(dropwhile(_BEFORE_A_PROGRAM.fullmatch, words)):
                yield command
            words = []
        elif token["end"]:
            words += ["-c", token["here"]]
        elif not token["comment"]:
            with suppress(ValueError):
                words += filter(str.strip, shlex.split(token[0]))


def is_standard(module: str) -> bool:
    """Whether a module comes with Python."""
    return module in sys.stdlib_module_names


def has_module(module: str) -> bool:
    """Whether commands can import a module without installing anything."""
    return is_standard(module) or PathFinder.find_spec(module, library_path()) is not None


def uses_of(script: Path, folder: Path) -> Uses:
    """Returns what a script, and the files of its skill that it uses, take from elsewhere. Modules are top-level."""
    pending, seen, outside = [script], {script}, Uses(set(), set(), set(), set(), set())
    while pending and len(seen) <= MAX_FILES_READ:
        path = pending.pop()
        kind = script_at(folder, str(path))
        uses, places = uses_in(source_of(path), kind.language if kind else ""), (path.parent, script.parent, folder)
        if kind and _is_too_long(path):
            uses.starts.add(_UNREAD)
        used = [file for name in uses.files for file in _own_files(name, places)]
        for name in uses.modules:
            used += (own := list(_own_modules(name, places)))
            if (top := name.partition(".")[0]) and not own and not any(_own_modules(top, places)):
                outside.modules.add(top)
        # A relative path starts from the working folder, whatever the skill has by that name.
        outside.starts.update(name for name in uses.starts if "$" not in name or not any(_own_files(name, places)))
        outside.packages.update(uses.packages)
        outside.programs.update(name for name in uses.programs if re.fullmatch(r"[\w.-]+", name))
        found = {file.resolve() for file in used} - seen
        pending += [file for file in found if file.is_relative_to(folder)]
        seen |= found
    if pending:
        outside.starts.add(_UNREAD)
    return outside


def lacking(script: Path, folder: Path) -> set[str]:
    """Returns what a script needs that neither this machine nor its skill's own repository has."""
    uses = uses_of(script, folder)
    modules = {name for name in uses.modules if not has_module(name) and not in_repository(name, folder)}
    return modules | uses.packages | {name for name in uses.programs if not find_program(name)}


def _own_modules(name: str, places: tuple[Path, ...]) -> Iterator[Path]:
    for stem in (place.joinpath(*name.split(".")) for place in places):
        yield from filter(_is_file, (Path(f"{stem}.py"), stem / "__init__.py"))


def _own_files(name: str, places: tuple[Path, ...]) -> Iterator[Path]:
    """A shell script starts the path of a file beside it with a variable or a command, as in `$SKILL_DIR/lib/a.sh`."""
    rest = re.sub(r"^.*(?:\$\w+|[)}])/", "", name) if len(name) < 1000 else ""
    return filter(_is_file, (place / rest for place in places))


def _is_too_long(path: Path) -> bool:
    with suppress(OSError):
        return path.stat().st_size > MAX_BYTES_READ
    return False


def _is_file(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return path.is_file()
    return False


def in_repository(module: str, folder: Path) -> Path | None:
    """Returns where the repository around a skill's folder has a Python module of this name, if it has."""
    above = [folder, *folder.parents[:MAX_REPOSITORY_DEPTH]]
    marked = (root for root in above if any((root / mark).exists() for mark in (".claude-plugin", ".git")))
    root = next(marked, folder.parent.parent if folder.parent.name == "skills" else folder)
    if not module.isidentifier():
        return None
    for place in above[: above.index(root) + 1]:
        for pattern in (f"{inner}{module}{end}" for inner in ("", "*/") for end in (".py", "/*.py")):
            with suppress(OSError):
                if found := next(place.glob(pattern), None):
                    return found.parent if pattern.endswith("/*.py") else found
    return None


def import_root(module: str, folder: Path) -> Path | None:
    """Returns what must be on Python's path to import a module from a skill's folder, if that has it."""
    return next((place for place in (folder, folder / "scripts") if _has_module(place, module)), None)


def _has_module(place: Path, module: str) -> bool:
    parts = module.split(".")
    if not all(map(str.isidentifier, parts)) or is_standard(parts[0]):
        return False
    with suppress(OSError):
        return any(_own_modules(module, (place,))) or any(place.joinpath(*parts).glob("*.py"))
    return False


def missing_in(failure: str) -> set[str]:
    """Returns the modules and programs that a failed script said it could not find."""
    return {"".join(found) for found in _MISSING.findall(failure[:20_000])}
