"""What plugins and OpenTelemetry are told of the use of skills. It holds no user text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from skillwheel._catalog.skill import Skill


@dataclass(frozen=True)
class UsageEvent:
    """Skills were `offered` (in the menu or a shortlist), `delivered` (body sent) or `activated` (put to use).

    Attributes:
        stage: Which of the three.
        skills: The skills. Only an offer has several.
        characters: What each skill added to the prompt.
        via: `menu`, `shortlist` or `list`; `load`; `tool`, `resource` or `script`.
    """

    stage: Literal["offered", "delivered", "activated"]
    skills: Sequence[Skill]
    characters: Sequence[int]
    via: str


def span_attributes(event: UsageEvent) -> dict[str, Any]:
    """Returns an event as the attributes of one in a span."""
    return {
        "skillwheel.skills": [skill.name for skill in event.skills],
        "skillwheel.distributions": [skill.origin.distribution or "" for skill in event.skills],
        "skillwheel.versions": [skill.origin.version or "" for skill in event.skills],
        "skillwheel.via": event.via,
        "skillwheel.characters": sum(event.characters),
    }
