"""Tells the model, as a skill loads, which programs and modules it has and lacks."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from skills_workspace._needs import (
    MAX_FILES_READ,
    has_module,
    import_root,
    in_repository,
    is_standard,
    source_of,
    uses_in,
)
from skills_workspace._services.wants import NOT_RUN
from skills_workspace.sandbox import can_run, find_program
from skillwheel import Skill
from skillwheel.running import script_imports

MAX_NAMES_LISTED = 25

_USUAL_PROGRAMS = ("python", "node", "git", "chromium", "soffice", "pandoc", "pdftoppm", "ffmpeg", "zip", "jq")
_OTHER_PROGRAMS = re.compile(
    r"(?<![\w./-])(gh|aws|gcloud|az|docker|kubectl|terraform|curl|wget|rg|qpdf|pdftotext|pdftk|tesseract|magick|"
    r"libreoffice|sqlite3|java|ruby|perl|cargo|bun|deno|pdflatex|xelatex|typst|Rscript|osascript)(?![\w/-])"
)
_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)


def of_machine(can_install: bool, confined: bool) -> str:
    """Returns what holds whatever the skill."""
    limits = "" if can_install else " `install` is turned off."
    return _sentence("Programs", _USUAL_PROGRAMS, can_run if confined else find_program) + limits


def of_skill(skill: Skill, can_install: bool, confined: bool) -> str:
    """Returns which of the programs and Python modules that a skill uses are here."""
    code = "\n".join(_CODE.findall(skill.content))
    files = [path for path in map(PurePosixPath, skill.files()) if path.suffix == ".py"]
    in_examples = set[str]().union(*map(_modules_in_example, _CODE.findall(skill.content)))
    imported = set(in_examples)
    for path in [path for path in files if NOT_RUN.isdisjoint(path.parts[:-1])][:MAX_FILES_READ]:
        imported |= script_imports(source_of(skill.directory / path)) if skill.directory else set()
    own = {part for path in files for part in path.with_suffix("").parts}
    others = sorted(top for top in {name.partition(".")[0] for name in imported} - own if top and not is_standard(top))
    modules = [
        top for top in others if has_module(top) or not (skill.directory and in_repository(top, skill.directory))
    ]
    programs = sorted(set(_OTHER_PROGRAMS.findall(code)))
    sentences = [
        _sentence("Programs that this skill names", programs, can_run if confined else find_program),
        _sentence("Python modules that this skill imports", modules, has_module),
    ]
    if can_install and not all(map(has_module, modules)):
        sentences.append("Install those that you need by their PyPI names, which may differ.")
    if places := {place for name in in_examples if skill.directory and (place := import_root(name, skill.directory))}:
        sentences.append(f"To import its own modules, set PYTHONPATH={os.pathsep.join(sorted(map(str, places)))}.")
    return " ".join(filter(None, sentences))


def _modules_in_example(code: str) -> set[str]:
    """Examples are often fragments, which parse only a line at a time."""
    text = code.strip("`")
    lines = (line.strip() for line in text.splitlines() if "import " in line)
    return uses_in(text, "shell").modules.union(*map(script_imports, (text.partition("\n")[2], *lines)))


def _sentence(subject: str, names: Iterable[str], is_here: Callable[[str], object]) -> str:
    groups: dict[str, list[str]] = {"installed": [], "not installed": []}
    for name in names:
        groups["installed" if is_here(name) else "not installed"].append(name)
    parts = [f"{', '.join(group[:MAX_NAMES_LISTED])} ({state})" for state, group in groups.items() if group]
    return f"{subject}: {'; '.join(parts)}." if parts else ""
