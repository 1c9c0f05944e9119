"""Shows and edits the files of the working folder."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio.to_thread
from pydantic_ai import BinaryContent

from skills_workspace._access import granted_path
from skills_workspace._encodings import decoded
from skills_workspace._near_matches import difference, near_name, near_text
from skills_workspace._paths import expanded, meant_in_a_skill
from skills_workspace._pdf_pages import some_pages
from skillwheel import SkillError, WorkingFolder
from skillwheel.commands import read_skill_file, skills_in_use
from skillwheel.files import page_end
from skillwheel.media import for_model
from skillwheel.plugin import storable

PAGE_CHARACTERS = 40_000
MAX_PDF_BYTES = 20 * 1024 * 1024


async def read(folder: WorkingFolder, path: str, offset: int, pages: str | None, encoding: str | None) -> Any:
    """Returns a page of text, an image, a PDF or a listing."""
    if os.path.isabs(path) and (content := await read_skill_file(path, offset)) is not None:
        if not (pages and isinstance(content, BinaryContent)):
            return content
        return await anyio.to_thread.run_sync(_shown, path, content.data, offset, pages, encoding)
    path = expanded(folder, path)
    if (listing := await anyio.to_thread.run_sync(_listing, folder, path)) is not None:
        return _page(listing or "It is empty.", offset)
    async with suggesting_a_name(folder, path):
        data = await folder.read_bytes(path)
    return await anyio.to_thread.run_sync(_shown, path, data, offset, pages, encoding)


async def edit(folder: WorkingFolder, path: str, old: str, new: str, encoding: str | None) -> None:
    """Replaces text in a file. An edit that another run makes at the same time is kept too."""
    file = expanded(folder, path)
    async with suggesting_a_name(folder, file):
        await folder.update(file, lambda data: edited(path, data, old, new, encoding))


async def deliver(folder: WorkingFolder, paths: list[str]) -> str:
    """Marks each file that can be marked, so that one wrong path does not cost the others."""
    theirs, failures = [], []
    for path in paths:
        try:
            if (granted := await granted_path(path)) and await folder.exists(granted):
                theirs.append(f"The user already has {granted}, in a folder of their own.")
            else:
                await folder.deliver(granted or expanded(folder, path))
        except SkillError as error:
            failures.append(str(error))
    if failures:
        others = " The others were delivered." if len(failures) < len(paths) else ""
        raise SkillError(" ".join(failures) + others)
    return " ".join(["Delivered.", *theirs])


@asynccontextmanager
async def suggesting_a_name(folder: WorkingFolder, path: str) -> AsyncIterator[None]:
    """Adds the path that was probably meant to an error of the block."""
    try:
        yield
    except SkillError as error:
        if meant := await anyio.to_thread.run_sync(meant_in_a_skill, folder, [path], skills_in_use()):
            raise SkillError(f"{error} {meant}") from error
        if (near := await anyio.to_thread.run_sync(_near_path, folder, path)) is None:
            raise
        raise SkillError(f"{error} There is a path that looks the same. {difference(near, path)}") from error


def _near_path(folder: WorkingFolder, path: str) -> str | None:
    """Returns the path that exists and looks like one that does not."""
    found = Path()
    with suppress(SkillError, OSError, ValueError):
        if folder.path is None or folder.locate(path).exists():
            return None
        for part in Path(path).parts:
            names = [name.rstrip("/") for name in (_listing(folder, str(found)) or "").split("\n")]
            found /= part if part in names else near_name(names, part) or part
        return found.as_posix() if folder.locate(found).exists() else None
    return None


def _listing(folder: WorkingFolder, path: str) -> str | None:
    """Returns the names in a folder, or None if the path is no folder that the conversation may list."""
    if folder.path is None:
        return None
    try:
        place = folder.locate(os.path.join(path, ""))  # With a final slash, `~` and `/tmp` are its own.
    except SkillError:
        return None
    if not os.path.isdir(place):
        return "" if place == folder.path else None  # The working folder may not have been made yet.
    try:
        names = sorted(entry.name + ("/" if os.path.isdir(entry) else "") for entry in place.iterdir())
    except OSError as error:
        raise SkillError(f"The folder cannot be listed: {error.strerror}.") from error
    return storable("\n".join(names))


def _shown(path: str, data: bytes, offset: int, pages: str | None, encoding: str | None) -> Any:
    which = None
    if pages:
        if not data.startswith(b"%PDF"):
            raise SkillError(f"{path!r} is not a PDF, so it has no `pages`.")
        data, which = some_pages(path, data, pages)
    try:
        media = for_model(data)
    except SkillError as error:
        raise SkillError(f"{path!r} cannot be shown: {error}") from error
    if media is None:
        return _page(decoded(path, data, encoding).text, offset) or "The file is empty."
    if len(media.data) > MAX_PDF_BYTES:
        raise SkillError(f"That is a PDF of over {MAX_PDF_BYTES:,} bytes. Read fewer `pages`, or its text with `run`.")
    return [which, media] if which else media


def _page(text: str, offset: int) -> str:
    end = page_end(text, offset, PAGE_CHARACTERS)
    if end == len(text):
        return text[offset:]
    more = f"For more, read it again with offset={end}."
    return f"{text[offset:end]}\n\n[Characters {offset} to {end} of {len(text)}. {more}]"


def edited(path: str, data: bytes, old: str, new: str, encoding: str | None = None) -> bytes:
    """Returns a file with its one `old` replaced. It keeps its encoding and its kind of line end."""
    if not old:
        raise SkillError("`old` is empty. Give the text to replace, or use `write`.")
    text, encoding, mark = decoded(path, data, encoding)
    if mark + text.encode(encoding, errors="replace") != data:
        raise SkillError(f"Saving {path!r} as {encoding.upper()} would change other bytes too. Edit it with `run`.")
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    pattern = re.compile(r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, old.split("\n"))))
    if (found := pattern.search(text)) is None:
        near = near_text(text, old)
        advice = f"Some text looks the same. {difference(near, old)}" if near else "Read it, and copy the text exactly."
        raise SkillError(f"`old` is not in {path!r}. {advice}")
    if pattern.search(text, found.start() + 1):
        raise SkillError(f"`old` occurs more than once in {path!r}. Include more of the text around it.")
    if 2 * text.count("\r\n") > text.count("\n"):
        new = new.replace("\n", "\r\n")
    try:
        return mark + (text[: found.start()] + new + text[found.end() :]).encode(encoding)
    except UnicodeEncodeError as error:
        lacking = error.object[error.start]
        raise SkillError(f"{encoding.upper()} has no {lacking!r}, so {path!r} was left as it is.") from None
