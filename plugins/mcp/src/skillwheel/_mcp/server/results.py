"""Turns what a tool returns into MCP content."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from mcp import types
from pydantic_ai import BinaryContent, FileUrl, TextContent, ToolReturn
from pydantic_core import from_json, to_json

from skillwheel.plugin import storable


def text_block(text: str) -> types.TextContent:
    """Returns text as content. A lone surrogate, as in an odd file name, would fail the whole connection."""
    return types.TextContent(text=storable(text))


def failure(message: str) -> types.CallToolResult:
    """Returns a failure that the client's model can read and act on."""
    return types.CallToolResult(content=[text_block(message)], is_error=True)


def success(value: Any) -> types.CallToolResult:
    """Returns a result. A `ToolReturn`'s metadata is the host's, and is not sent."""
    beside: list[Any] = []
    if isinstance(value, ToolReturn):
        beside = [value.content] if isinstance(value.content, str) else list(value.content or ())
        value = value.return_value
    has_files = isinstance(value, list | tuple) and any(isinstance(item, BinaryContent | FileUrl) for item in value)
    items = [*(value if has_files else [value]), *beside]
    result = types.CallToolResult(content=list(_blocks(items)))
    # Clients show their model the structured value in place of the text, so it must be the whole result.
    if len(items) == 1 and not isinstance(items[0], str) and isinstance(result.content[0], types.TextContent):
        data = from_json(result.content[0].text)
        result.structured_content = data if isinstance(data, dict) else {"result": data}
    return result


def _blocks(items: list[Any]) -> Iterator[types.ContentBlock]:
    for item in items:
        if isinstance(item, str | TextContent):
            yield text_block(item if isinstance(item, str) else item.content)
        elif isinstance(item, FileUrl):
            yield types.ResourceLink(uri=item.url, name=item.identifier)
        elif not isinstance(item, BinaryContent):
            yield text_block(to_json(item, bytes_mode="base64", inf_nan_mode="strings").decode())
        elif item.is_image:
            yield types.ImageContent(data=item.base64, mime_type=item.media_type)
        elif item.is_audio:
            yield types.AudioContent(data=item.base64, mime_type=item.media_type)
        else:
            uri = f"attachment:{item.identifier}"
            blob = types.BlobResourceContents(uri=uri, blob=item.base64, mime_type=item.media_type)
            yield types.EmbeddedResource(resource=blob)
