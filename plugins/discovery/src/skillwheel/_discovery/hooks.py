"""Adds `bundled=` and `semantic=`. Every discovery imports this module, so it imports little."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from skillwheel.plugin import Option, Report, SkillRegistry, hookimpl


@hookimpl
def skillwheel_options() -> list[Option]:
    about = "Also read the skills this wheel bundles, or 'all'."
    return [
        Option("bundled", _bundled, "--bundled", about, "DIST", multiple=True, types=(bool, Iterable)),
        Option("semantic", _semantic, "--semantic", "Rank by meaning too (the semantic extra).", types=(bool,)),
    ]


@hookimpl
def skillwheel_doctor(registry: SkillRegistry) -> list[Report]:
    from skillwheel._discovery.unused import unused_bundles

    return [unused_bundles(registry)]


def _bundled(value: Any) -> Iterator[object]:
    from skillwheel._discovery.bundled import BundledSource

    if value:
        names = ["all"] if value is True else [value] if isinstance(value, str) else list(value)
        yield BundledSource(None if "all" in names else names)


def _semantic(_: bool) -> Iterator[object]:
    from skillwheel.semantic import SemanticRanking

    yield SemanticRanking()
