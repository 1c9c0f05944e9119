"""HTML to Markdown: take what a browser shows, tidy, keep the main content, render."""

from __future__ import annotations

from turbohtml import Markdown, parse

from skills_web._html.main_content import keep_main_content
from skills_web._html.rendering import shown_body, write_out_fields_and_frames
from skills_web._html.tidy import tidy
from skills_web._urls import absolute_url
from skillwheel.plugin import storable

_BARE_CHARS = 200

_STYLE = Markdown(
    inline=Markdown.Inline(sup="^", sub="~"),  # Or ten to the third would read as 103.
    links=Markdown.Links(skip_internal=True),
    tables=Markdown.Tables(cell_blocks="text"),
    escaping=Markdown.Escaping(underscores=False),  # A model would copy the backslashes in snake\_case.
)


def extract(html: str | bytes, url: str = "", *, whole_page: bool = False) -> str:
    """Returns the main content of an HTML page as Markdown. Nothing is downloaded.

    Args:
        html: The page. Bytes are decoded as a browser would decode them.
        url: The page's address, against which links are made absolute.
        whole_page: Keep navigation, sidebars, comments and footers too.
    """
    if isinstance(html, str):
        html = storable(html)  # resiliparse refuses a lone surrogate.
    markdown = _to_markdown(html, url, whole_page=whole_page)
    if whole_page or len(markdown) >= _BARE_CHARS:
        return markdown
    embedded = _embedded_text(html)
    return embedded if len(embedded) >= _BARE_CHARS else markdown or extract(html, url, whole_page=True)


def _embedded_text(html: str | bytes) -> str:
    """A page that is drawn by a script may still carry its text as JSON-LD, which trafilatura reads."""
    scripts = parse(html, positions=False).select('script[type="application/ld+json"]')
    if not scripts:
        return ""
    from trafilatura import baseline

    return baseline(f"<html><body>{''.join(script.html for script in scripts)}</body></html>")[1]


def _to_markdown(html: str | bytes, url: str, *, whole_page: bool) -> str:
    body, base = shown_body(html, url)
    if body is None:
        return ""
    tidy(body)
    if not whole_page:
        keep_main_content(body)
    write_out_fields_and_frames(body, base)
    for selector, attribute in (("a[href]", "href"), ("img", "src")):
        for element in body.select(selector):
            element.attrs.pop("title", None)
            target = absolute_url(element.attr(attribute) or "", base)
            if target and (element.tag == "img" or element.text.strip() or element.select_one("img")):
                element.attrs[attribute] = target
            else:
                element.unwrap()
    return body.to_markdown(_STYLE)
