"""Shows Markdown as it arrives."""

from __future__ import annotations

import threading

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown
from rich.segment import Segment

from skillwheel.plugin import printable

# With these rules on, rich would drop `List<String>` as a tag, and a link's definition in a later block.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("reference")
_PARSER.parse("<http://a>")  # Builds its tables now, or the display's thread could find them half built.
_UNSETTLED_LINES_SHOWN = 200


def render(text: str) -> Markdown:
    """Returns Markdown in which nothing is hidden: a link shows its address, and a tag is text."""
    markdown = Markdown("", code_theme="ansi_dark", hyperlinks=False)
    markdown.parsed = _PARSER.parse(printable(text))
    return markdown


class MarkdownStream:
    """Hands over each block once it is whole, and renders the rest, so that a long answer is not redrawn."""

    def __init__(self) -> None:
        self._rest = ""
        self._parse_at = 0
        self._lock = threading.Lock()  # The live display draws from its own thread.

    def add(self, piece: str) -> str:
        """Takes more text, and returns the blocks that can no longer change."""
        with self._lock:
            self._rest += printable(piece)
            if "\n" not in piece or len(self._rest) < self._parse_at:
                return ""
            lines = self._rest.split("\n")
            # The last line is not whole: `1` may yet become the next item of a list.
            tokens = _PARSER.parse("\n".join(lines[:-1]))
            last = max((token.map[0] for token in tokens if token.level == 0 and token.map), default=0)
            self._rest = "\n".join(lines[last:])
            self._parse_at = len(self._rest) * 9 // 8  # Keeps the work linear inside one huge block.
            return "\n".join(lines[:last])

    def finish(self) -> str:
        """Returns all the text that has not been handed over."""
        with self._lock:
            rest, self._rest, self._parse_at = self._rest, "", 0
            return rest

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        with self._lock:
            first, *others = self._rest.split("\n")
        if first or others:
            text = "\n".join([first, *others[-_UNSETTLED_LINES_SHOWN:]])
            # A live display cannot erase what has scrolled off the screen.
            for line in console.render_lines(render(text), options, pad=False)[-max(console.height - 4, 1) :]:
                yield from (*line, Segment.line())
