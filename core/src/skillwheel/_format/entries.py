"""Reads a YAML mapping as text, lists and mappings. A start that finds every header in the cache never imports it."""

from typing import Any, NamedTuple

import yaml

from skillwheel._errors import SkillError

MAX_NESTING = 32

_TOO_DEEP = f"the frontmatter is nested more than {MAX_NESTING} levels deep. Flatten it."


class InvalidYamlError(Exception):
    """The text is not a YAML mapping."""

    def __init__(self, problem: str, line: int = 0) -> None:
        super().__init__(problem)
        self.line = line


class Entry(NamedTuple):
    """A top-level key, with its line counted from zero. `quoted` covers block scalars too."""

    key: str
    value: Any
    line: int
    quoted: bool


def parse_entries(text: str) -> list[Entry]:
    """Returns the entries of a YAML mapping in order, repeated keys included."""
    # PyYAML's own loaders recurse without limit and share aliased nodes, so values are built from the parser's events.
    parser: Any = yaml.CBaseLoader(text)
    anchors: set[str] = set()
    entries: list[Entry] = []
    try:
        parser.get_event(), parser.get_event()
        first = parser.get_event()
        if first is None:
            return entries
        if type(first) is not yaml.MappingStartEvent:
            raise InvalidYamlError("it is not a set of `key: value` lines")
        key: Any
        while type(key := parser.get_event()) is yaml.ScalarEvent:
            start = parser.get_event()
            value = _value(parser, start, anchors, depth=1)
            entries.append(Entry(key.value, value, _line(key), bool(getattr(start, "style", None))))
        parser.get_event()
        if type(key) is not yaml.MappingEndEvent or type(parser.get_event()) is not yaml.StreamEndEvent:
            raise InvalidYamlError("it is not one set of `key: value` lines")
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", "it cannot be read")
        if "nesting depth" in str(problem):  # libyaml reads ahead, and may meet its own, higher limit first.
            raise SkillError(_TOO_DEEP) from None
        raise InvalidYamlError(str(problem), mark.line if mark else 0) from None
    return entries


def _line(event: Any) -> int:
    return int(event.start_mark.line)


def _value(parser: Any, event: Any, anchors: set[str], depth: int) -> Any:
    kind = type(event)
    if kind is yaml.AliasEvent:
        if event.anchor in anchors:
            raise SkillError("the frontmatter uses a YAML alias, and aliases are not expanded. Write the value out.")
        raise InvalidYamlError("a value starts with `*`", _line(event))
    if event.anchor:
        anchors.add(event.anchor)
    if kind is yaml.ScalarEvent:
        return event.value
    if depth >= MAX_NESTING:
        raise SkillError(_TOO_DEEP)
    items = []
    while not isinstance(inner := parser.get_event(), yaml.CollectionEndEvent):
        items.append(_value(parser, inner, anchors, depth + 1))
    if kind is yaml.SequenceStartEvent:
        return items
    if not all(isinstance(key, str) for key in items[::2]):
        raise InvalidYamlError("a key is not text", _line(event))
    return dict(zip(items[::2], items[1::2], strict=True))
