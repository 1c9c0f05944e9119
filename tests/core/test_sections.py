from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from skillwheel import SkillError
from skillwheel.sections import read_page, split_pages, split_sections
from support.first_use import first_results

GUIDE = """\
Before.

# The *guide* to `os.path` <a id="x"></a>

Intro.

## [Install](https://example.test) &amp; run ##

```sh
# a comment
```

Details
-------

### Deep

# End
"""

PIECES = ["# a", "## b", "###", "```", "~~~", "---", "===", "> ", "- ", "    ", "<div>", "k: v", "word", " ", "\t"]
ODD = ["\n", "\n", "\n\n", "\r\n", "\r", "\0", "\f", "\u2028", "\ufeff", "\x85", "。"]
markdown = st.lists(st.sampled_from(PIECES + ODD), max_size=40).map("".join)
seeded = settings(derandomize=True, max_examples=200, deadline=None)


def titles(text):
    return [section.title for section in split_sections(text) if section.level]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_sections_have_plain_titles_parents_and_spans(newline):
    text = GUIDE.replace("\n", newline)
    sections = split_sections(text)
    assert [(section.level, section.title, section.parents) for section in sections] == [
        (0, "", ()),
        (1, "The guide to os.path", ()),
        (2, "Install & run", ("The guide to os.path",)),
        (2, "Details", ("The guide to os.path",)),
        (3, "Deep", ("The guide to os.path", "Details")),
        (1, "End", ()),
    ]
    details = sections[3]
    assert text[details.start : details.end].split() == ["Details", "-------"]
    assert text[details.start : details.subtree_end].split() == ["Details", "-------", "###", "Deep"]


@pytest.mark.parametrize(
    "block",
    [
        "````\n```\n# no\n```\n````",
        "~~~\n# no\n~~~",
        "    # no",
        "- item\n  ```\n  # no\n  ```",
        "> # no",
        "<!--\n# no\n-->",
        "#no",
        "---\ntitle: no\n# no\n---",
        "\ufeff---\r\ntitle: no\r\n---",
        "---\n# a comment\ntitle: no\n---",
        "| a |\n|---|\n| no |\n---",
        "".join("  " * depth + "- item\n" for depth in range(15)),
    ],
)
def test_what_only_looks_like_a_heading_starts_no_section(block):
    assert titles(f"{block}\n\n# Yes\n") == ["Yes"]


def test_a_rule_at_the_top_is_not_frontmatter():
    assert titles("---\n\n# One\n\nNote: this\n\n---\n\n# Two\n") == ["One", "Two"]


def test_a_byte_order_mark_hides_no_heading():
    assert titles("\ufeff# One\n") == ["One"]


def test_blank_text_has_no_sections():
    assert split_sections(" \n") == []


@seeded
@given(markdown)
def test_sections_cover_the_text_and_nest(text):
    sections = split_sections(text)
    start = sections[0].start if sections else len(text)
    assert not text[:start].removeprefix("\ufeff").strip()
    assert "".join(text[section.start : section.end] for section in sections) == text[start:]
    assert all(section.start < section.end <= section.subtree_end for section in sections)
    for outer, following in pairwise(sections):
        assert (following.start < outer.subtree_end) == (0 < outer.level < following.level)


@seeded
@given(markdown)
def test_nothing_inside_a_fence_is_a_heading(text):
    fence = "`" * (text.count("`") + 3)
    assert titles(f"# One\n{fence}\n{text}\n{fence}\n# Two") == ["One", "Two"]


@seeded
@given(markdown, st.integers(1, 60))
def test_pages_give_every_character_once(text, size):
    pages = list(split_pages(text, size=size))
    assert "".join(page.text for page in pages) == text
    assert all(len(page.text) <= size and text.startswith(page.text, page.offset) for page in pages)
    assert all(len(page.text) >= max(size // 4, 1) for page in pages[:-1])
    assert pages[-1].next_offset is None


def test_a_page_ends_before_a_code_block_and_its_heading():
    prose, rest = "Some words here. " * 3 + "\n\n", "## Code\n\n```\none\n\ntwo\n\nthree\n\nfour\n```\n"
    assert [page.text for page in split_pages(prose + rest, size=80)] == [prose, rest]


def test_the_code_after_a_block_that_was_cut_stays_whole():
    short = "```\none\n\ntwo\n\nthree\n\nfour\n\nfive\n\nsix\n```\n"
    text = "```\n" + "line\n" * 24 + "```\n\n" + "Words. " * 6 + "\n\n" + short
    assert any(short in page.text for page in split_pages(text, size=100))


@pytest.mark.parametrize(
    ("unit", "ending"), [("a line\n", "\n"), ("Two words. ", ". "), ("word ", " "), ("文字。", "。")]
)
def test_a_long_block_is_cut_at_the_best_break_it_has(unit, ending):
    page = read_page(unit * 50, size=59)
    assert page.text.endswith(ending)
    assert page.next_offset == len(page.text) > 40


@pytest.mark.parametrize("offset", [-1, 3])
def test_an_offset_outside_the_text_is_refused(offset):
    with pytest.raises(SkillError, match="has 3 characters"):
        read_page("abc", offset, size=10)


@seeded
@given(st.lists(st.sampled_from([*PIECES, "<!--", "-->", "  ", "1. ", "\n", "\n", "\n\n", "\n\n"]), max_size=40))
def test_sections_start_where_a_full_parser_finds_headings(pieces):
    text = "\n" + "".join(pieces)
    tokens = MarkdownIt("commonmark").parse(text)
    lines = [token.map[0] for token in tokens if token.type == "heading_open" and token.level == 0]
    assert [text.count("\n", 0, section.start) for section in split_sections(text) if section.level] == lines


def test_a_text_too_long_to_parse_is_still_split_at_plain_headings():
    assert titles("<div>\n" * 100_000 + "\n# One\n```\n# no\n```\n## Two") == ["One", "Two"]


def test_threads_can_split_the_first_texts_of_a_process_at_once():
    text = "The *guide* to [this](https://example.com/a) <https://example.com/%41>\n===\n\nText."
    titles = first_results("from skillwheel.sections import split_sections", f"split_sections({text!r})[0].title")
    assert set(titles) == {"The guide to this https://example.com/A"}
