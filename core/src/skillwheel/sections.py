"""Cutting Markdown into parts that a model can read one at a time: sections by heading, and pages by size.

Offsets count characters of the text as it was given. `import skillwheel` does not import this module.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from skillwheel._errors import SkillError
from skillwheel._what_to_install import missing_documents_extra

try:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token
except ModuleNotFoundError as error:
    raise missing_documents_extra(error) from None

__all__ = ["Page", "Section", "read_page", "split_pages", "split_sections"]

# The parser skips whatever follows a list nested deeper than this; its default of 20 is only ten lists.
_MAX_NESTING = 100
_MAX_TITLE_SOURCE = 2000
# What the parser may be given of one text, which takes it a few seconds. A line costs as much as many characters.
_MAX_PARSED_CHARS = 4_000_000
_CHARS_PER_LINE = 50
_MAX_PARSED_TITLE_CHARS = 300_000

_BLOCKS = MarkdownIt("commonmark", {"maxNesting": _MAX_NESTING}).enable("table").disable("inline")
_INLINE = MarkdownIt("commonmark")
# A parser builds its tables at their first use, when another thread would find them half built.
for _parser in (_BLOCKS, _INLINE):
    _parser.parse("<http://a>")

_LINE_END = re.compile(r"\r\n?|\n")
_FRONTMATTER = re.compile(
    r"---[ \t]*\r?\n(?=(?:#[^\n]*\n)*+[\w\"'.-]+[ \t]*:).*?\n(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.DOTALL
)
_FENCE = re.compile(r"^ {0,3}(`{3,}+(?!.*`)|~{3,})(.*)", re.MULTILINE)
_MAY_MATTER = re.compile(r"^ {0,3}(?:#{1,6}(?![^ \t\n])|<|```|~~~|(?<!\n\n)(?:=+|-+)[ \t]*$)", re.MULTILINE)
_HEADING = re.compile(r"(#{1,6})(?![^ \t\n])(.*)")
_CLOSING_HASHES = re.compile(r"(?<![^ \t])#+$")
# After a blank line, a line that is not indented is in no paragraph, quotation or list item that began before it.
_FRESH_START = re.compile(r"\n[ \t]*\n(?=\S)")
_LAST_FRESH_START = re.compile(f"(?s:.*){_FRESH_START.pattern}")
_INLINE_MARKUP = re.compile(r"[\\`*_\[<&\0]")
# Where to cut inside one long block, best first.
_BREAKS = (("\n\n", "\r\n\r\n"), ("\n",), (". ", "? ", "! ", "。"), (" ", "\t"))


@dataclass(frozen=True, slots=True)
class Section:
    """A heading and the text under it.

    Attributes:
        title: The heading as plain text; empty for the text before the first heading.
        level: 1 to 6, or 0 for the text before the first heading.
        parents: The titles of the sections that contain this one, outermost first.
        start: Where the heading's line starts.
        end: Where the next heading of any level starts: `markdown[start:end]` leaves subsections out.
        subtree_end: Where the last subsection ends: `markdown[start:subtree_end]` takes them in.
    """

    title: str
    level: int
    parents: tuple[str, ...]
    start: int
    end: int
    subtree_end: int


@dataclass(frozen=True, slots=True)
class Page:
    """A stretch of a longer text.

    Attributes:
        text: The stretch, unchanged.
        offset: Where it starts.
        next_offset: Where the next page starts, or None if this is the last.
    """

    text: str
    offset: int
    next_offset: int | None


def split_sections(markdown: str) -> list[Section]:
    """Splits Markdown at its headings, as CommonMark reads them.

    A `#` in code, an HTML block, a quotation, a list or YAML frontmatter starts no section. In a text with
    megabytes of HTML or indented code blocks, the later part is split only at headings that start with `#`.

    Returns:
        Sections in order, whose `start:end` spans cover the text exactly, except for blank space before the first
        heading. Any other text before it is a section of level 0.
    """
    body = 1 if markdown.startswith("\ufeff") else 0
    if frontmatter := _FRONTMATTER.match(markdown, body):
        body = frontmatter.end()
    headings, budget = [], _MAX_PARSED_TITLE_CHARS
    for start, level, source in _headings(markdown[body:]):
        title = source[:_MAX_TITLE_SOURCE]
        if budget > 0 and _INLINE_MARKUP.search(title):
            budget -= len(title)
            title = _plain(title)
        headings.append((body + start, level, " ".join(title.split())))
    bounds = [start for start, _, _ in headings] + [len(markdown)]

    subtree_ends = [len(markdown)] * len(headings)
    parents = []
    enclosing: list[int] = []
    for index, (start, level, _) in enumerate(headings):
        while enclosing and headings[enclosing[-1]][1] >= level:
            subtree_ends[enclosing.pop()] = start
        parents.append(tuple(headings[outer][2] for outer in enclosing))
        enclosing.append(index)

    has_preamble = markdown[: bounds[0]].removeprefix("\ufeff").strip()
    return ([Section("", 0, (), 0, bounds[0], bounds[0])] if has_preamble else []) + [
        Section(title, level, parents[index], start, bounds[index + 1], subtree_ends[index])
        for index, (start, level, title) in enumerate(headings)
    ]


def read_page(text: str, offset: int = 0, *, size: int) -> Page:
    """Returns at most `size` characters of a text, from `offset`.

    The page ends between blocks where it can, so that code blocks and tables stay whole and a heading stays with its
    text. Inside a block too long for that it ends at a line, a sentence or a word. Following `next_offset` gives
    every character exactly once.

    Raises:
        SkillError: If the offset is outside the text.
    """
    if not 0 <= offset < max(len(text), 1):
        raise SkillError(f"Offset {offset} is outside the text, which has {len(text)} characters.")
    return next(_pages(text, offset, size))


def split_pages(text: str, *, size: int) -> Iterator[Page]:
    """Yields every page of a text in order, by the rules of `read_page`. An empty text has one empty page."""
    return _pages(text, 0, size)


def _pages(text: str, offset: int, size: int) -> Iterator[Page]:
    if size < 1:
        raise ValueError("size must be at least 1")
    fence, scanned = "", 0
    while len(text) - offset > size:
        # A page that starts inside a code block must not take the block's end for the start of another.
        for match in _FENCE.finditer(text, scanned, offset):
            if not fence:
                fence = match[1]
            elif _closes(match, fence):
                fence = ""
        end = offset + _cut(text[offset : offset + size], fence)
        yield Page(text[offset:end], offset, end)
        scanned, offset = offset, end
    yield Page(text[offset:], offset, None)


def _headings(markdown: str) -> Iterator[tuple[int, int, str]]:
    """Yields the offset, level and source of each top-level heading.

    The parser is slow, and headings and fences at the very start of a line need none. It gets only the blocks with
    something less plain in them: HTML, an underline, or an indented heading or fence.
    """
    text = markdown.replace("\r\n", " \n").replace("\r", "\n")
    position, budget = 0, _MAX_PARSED_CHARS
    while line := _MAY_MATTER.search(text, position):
        start = line.start()
        if heading := _HEADING.match(text, start):
            yield start, len(heading[1]), _CLOSING_HASHES.sub("", heading[2].rstrip(" \t"))
            position = heading.end()
        elif text[start] != " " and (fence := _FENCE.match(text, start)):
            position = _end_of_fence(text, fence)
        elif budget <= 0:
            position = line.end()
        else:
            fresh = _LAST_FRESH_START.match(text, position, start + 1)
            first, end = fresh.end() if fresh else position, start
            while budget > 0:
                following = _FRESH_START.search(text, 2 * end - first)  # Twice as far each time.
                end = following.end() if following else len(text)
                budget -= end - first + _CHARS_PER_LINE * (text.count("\n", first, end) + 2)
                if budget > 0 and (found := _parsed_headings(text[first:end], is_last=not following)) is not None:
                    yield from ((first + offset, level, source) for offset, level, source in found)
                    position = end
                    break


def _end_of_fence(text: str, opening: re.Match[str]) -> int:
    later = _FENCE.finditer(text, opening.end())
    return next((each.end() for each in later if _closes(each, opening[1])), len(text))


def _closes(line: re.Match[str], fence: str) -> bool:
    return line[1].startswith(fence) and not line[2].strip(" \t\r")


def _parsed_headings(stretch: str, *, is_last: bool) -> list[tuple[int, int, str]] | None:
    """Returns the headings in a stretch, or None if a block runs on past its end, and so would swallow one more."""
    blocks = _blocks(stretch if is_last else f"{stretch}#")
    found = [(at, int(token.tag[1]), inline.content) for at, token, inline in blocks if token.type == "heading_open"]
    return found if is_last or (found and found.pop()[0] == len(stretch)) else None


def _blocks(markdown: str) -> Iterator[tuple[int, Token, Token]]:
    """Yields each top-level block's offset, its opening token and the token after that."""
    line_starts = [0, *(match.end() for match in _LINE_END.finditer(markdown))]
    tokens = _BLOCKS.parse(markdown)
    for token, following in zip(tokens, tokens[1:] + tokens[-1:], strict=True):
        if token.level == 0 and token.map:
            yield line_starts[token.map[0]], token, following


def _plain(heading: str) -> str:
    words = (
        " " if token.type.endswith("break") else token.content
        for line in _INLINE.parseInline(heading)
        for token in line.children or ()
        if token.type != "html_inline"
    )
    return "".join(words)


def _cut(window: str, open_fence: str) -> int:
    """Returns how much of a full window to keep."""
    lead = f"{open_fence[: len(window)]}\n"
    shortest = max(len(window) // 4, 1)
    cut, after_heading = 0, False
    for start, token, _ in _blocks(lead + window):
        if not after_heading:
            cut = start - len(lead)
        after_heading = token.type == "heading_open"
    if cut >= shortest:
        return cut
    for marks in _BREAKS:
        ends = [found + len(mark) for mark in marks if (found := window.rfind(mark, 2 * shortest)) >= 0]
        if ends:
            return max(ends)
    return len(window)
