"""Finds the links in a skill's text that lead to no file, or would in a copy of its folder."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from skillwheel import Skill
from skillwheel.digests import summary
from skillwheel.plugin import SkillDocument, SkillFolder, one_line

# Parsing Markdown costs far more than every other check, so it is spent only where such a link can be.
_MAYBE_LOCAL = re.compile(r"\][(:](?!\s*(?:https?://|#))")
_BLOCKS, _INLINE = MarkdownIt().disable("inline"), MarkdownIt()


def broken_links(body: str, folder: Path) -> Iterator[tuple[int, str]]:
    """Yields the line, counted from zero, and the target of each link or image that leads to no file."""
    for line, target in _local_links(body):
        if not (os.path.exists(folder / target) or SkillFolder(folder).resolve(target)):
            yield line, target


def links_left_behind(skill: Skill, beside: Collection[str] = ()) -> str:
    """Returns the files outside a skill that its text links to, except those of the skills `beside` its copy."""
    if skill.directory is None or "../" not in skill.content:
        return ""
    paths = {posixpath.normpath(target) for _, target in _local_links(skill.content)}
    outside = (path for path in paths if path.startswith("../") and path.split("/")[1] not in beside)
    return summary([one_line(path, 200) for path in sorted(outside) if os.path.exists(skill.directory / path)])


def _local_links(body: str) -> Iterator[tuple[int, str]]:
    if not _MAYBE_LOCAL.search(body):
        return
    definitions: dict[str, Any] = {}
    for block in _BLOCKS.parse(body, definitions):
        if block.type != "inline" or not block.map:
            continue
        if not (_MAYBE_LOCAL.search(block.content) or (definitions.get("references") and "]" in block.content)):
            continue
        line = block.map[0]
        for token in _INLINE.parseInline(block.content, definitions)[0].children or ():
            line += token.type in ("softbreak", "hardbreak")
            if target := _local_target(str(token.attrs.get("href") or token.attrs.get("src") or "")):
                yield line, target


def _local_target(link: str) -> str | None:
    try:
        parts = urlsplit(link)
    except ValueError:
        return None
    target = SkillDocument.FOLDER_PLACEHOLDER.sub(".", unquote(parts.path))
    # A link such as `[title](url)` or `[x]({path})` is a template for the model to fill.
    names_a_file = ("." in target or "/" in target) and not re.search(r"[<>{}$\0]|\.\.\.", target)
    return target if names_a_file and not (parts.scheme or parts.netloc or target.startswith("/")) else None
