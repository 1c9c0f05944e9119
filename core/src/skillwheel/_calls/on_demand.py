"""Stands in for a run's session, so that a run that uses no skill neither imports nor makes one."""

from __future__ import annotations

from contextlib import AsyncExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any

from skillwheel import _lazy
from skillwheel._calls import listing
from skillwheel._calls.listing import Offer, Shown
from skillwheel._host.host import Host

if TYPE_CHECKING:
    from skillwheel._calls.operations import ProducedFile


class SessionOnDemand:
    """Makes the session at the first operation that needs one."""

    def __init__(self, host: Host, agent_scope: AsyncExitStack | None) -> None:
        self._host, self._agent_scope = host, agent_scope
        self.produced: list[ProducedFile] = []
        self.can_ask = True

    @cached_property
    def _session(self) -> _lazy.session.Session:
        session = _lazy.session.Session(self._host, agent_scope=self._agent_scope)
        session.produced, session.can_ask = self.produced, self.can_ask
        return session

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    async def offer(self, ctx: object, query: str | None, shown: Shown) -> Offer:
        return await listing.offer(self._host, query, shown)

    async def aclose(self) -> None:
        if "_session" in vars(self):
            await self._session.aclose()
