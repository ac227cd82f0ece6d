"""Carries the outbox to each transport."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from gatepost.bot.server.transports import TRANSPORTS, Transport, open_transports
from gatepost.bot.settings import Config
from gatepost.engine.errors import GatepostError
from gatepost.engine.notices import outbox
from gatepost.engine.notices.notice import get_notice
from gatepost.engine.notices.outbox import Undelivered
from gatepost.engine.notices.post import EMAIL, SLACK
from gatepost.engine.workspace import Workspace

_IN_A_ROW = 5
"""How many copies one recipient gets before the queue is looked at again."""
_LOOK_SECONDS = 0.25
_PATIENCE_SECONDS = 30
log = logging.getLogger(__name__)


class Courier:
    def __init__(self, ws: Workspace, transports: Mapping[str, Transport]) -> None:
        self.ws = ws
        self.transports = transports
        self._mailing = self._out_of_time = False

    async def deliver_within(self, seconds: float, *, beside_server: bool) -> None:
        """Delivers for this long, and after that waits only for mails that are on their way."""
        work = asyncio.create_task(self.deliver(beside_server=beside_server))
        await asyncio.wait([work], timeout=seconds)
        self._out_of_time = True
        # A mail that is cut off arrives all the same, and the next command would send it again.
        if not self._mailing:
            work.cancel()
        with suppress(asyncio.CancelledError):
            await work

    async def deliver(self, *, beside_server: bool = False) -> None:
        """Tries everything that is due. Email comes last, since Slack's failures add to it."""
        set_up = {*self.transports, SLACK} if beside_server else {*self.transports}
        await asyncio.to_thread(outbox.give_up_stale, self.ws)
        await asyncio.gather(*(self.drain(name) for name in self.transports if name != EMAIL))
        await asyncio.to_thread(outbox.tend, self.ws, set_up)
        if EMAIL in self.transports:
            self._mailing = True
            await self.drain(EMAIL)

    async def drain(self, transport: str) -> None:
        """Sends until nothing is due on this transport, by us or by another process."""
        while not self._out_of_time and await asyncio.to_thread(outbox.has_due, self.ws, transport):
            with self.ws.lock(outbox.lease_name(transport), wait=False) as taken:
                if taken:
                    await self._send_round(transport)
            if not taken:
                await asyncio.sleep(0.05)

    async def _send_round(self, transport: str) -> None:
        """Sends what is due, each recipient's apart, so that one that hangs holds up no other."""
        senders: dict[str, asyncio.Task[None]] = {}
        try:
            while True:
                queues = defaultdict(list)
                for delivery_id, recipient in await asyncio.to_thread(
                    outbox.due, self.ws, transport
                ):
                    queues[recipient].append(delivery_id)
                for recipient, ids in queues.items():
                    room = len(senders) < TRANSPORTS[transport].at_once and not self._out_of_time
                    if room and recipient not in senders:
                        senders[recipient] = asyncio.create_task(
                            self._send_in_order(transport, ids)
                        )
                if not senders:
                    return
                await asyncio.wait(
                    senders.values(), timeout=_LOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                for recipient in [name for name, sender in senders.items() if sender.done()]:
                    senders.pop(recipient).result()
        except asyncio.CancelledError:
            for sender in senders.values():
                sender.cancel()
            raise
        finally:
            # The lease must outlast every sender, so a failure waits for the others.
            await asyncio.gather(*senders.values(), return_exceptions=True)

    async def _send_in_order(self, transport: str, ids: list[int]) -> None:
        for delivery_id in ids[:_IN_A_ROW]:
            if not self._out_of_time:
                await self._send(transport, delivery_id)

    async def _send(self, transport: str, delivery_id: int) -> None:
        delivery = await asyncio.to_thread(outbox.lease, self.ws, delivery_id)
        if delivery is None:
            return
        try:
            notice = await asyncio.to_thread(get_notice, self.ws, delivery.notice)
            receipt = await self.transports[transport].send(delivery, notice)
        except Exception as error:
            failure = _as_failure(error)
            facts = {"notice": delivery.notice, "transport": transport}
            log.warning(
                "Notice %s to %s: %s.", delivery.notice, delivery.recipient, failure, extra=facts
            )
            await asyncio.to_thread(outbox.failed, self.ws, delivery, failure)
        else:
            await asyncio.to_thread(outbox.delivered, self.ws, delivery, receipt, notice.revision)


def _as_failure(error: Exception) -> Undelivered:
    if isinstance(error, Undelivered):
        return error
    if isinstance(error, GatepostError):
        return Undelivered(error.message.rstrip("."), lasting=True)
    # A library's own words may hold an address or a token.
    return Undelivered(f"sending met an unexpected {type(error).__name__}", maybe_sent=True)


def deliver_now(ws: Workspace, config: Config) -> None:
    """Sends what is due, for a command that is about to exit. The rest stays in the outbox."""

    async def attempt() -> None:
        courier = Courier(ws, open_transports(ws, config))
        await courier.deliver_within(_PATIENCE_SECONDS, beside_server=ws.is_served())

    if any(
        k.setting(config) if k.setting else outbox.has_due(ws, n) for n, k in TRANSPORTS.items()
    ):
        try:
            # In a thread, since the caller may have an event loop of its own, as a notebook has.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, attempt()).result()
        except GatepostError as error:
            log.warning("Notices were not sent: %s", error.message)
