"""The master at the lower of two levels. To the root it is one worker, which takes many jobs."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Any

from mpisearch.cluster.master import REVIEW_SECONDS, TICK, Master
from mpisearch.cluster.part import LeaderPart
from mpisearch.cluster.protocol import (
    HEARTBEAT_SECONDS,
    Cancel,
    Close,
    CodecError,
    Compiling,
    Entries,
    Failure,
    GroupTransport,
    Heartbeat,
    Load,
    Loaded,
    Order,
    Part,
    Reply,
    Report,
    Reweigh,
    SplitRequest,
    Unload,
)
from mpisearch.errors import portable

OTHER_HOSTS = -1  # in a relay, they count as one table
ENTRIES_SECONDS = 0.0004  # between sendings, for each host that is sent to


class Leader(Master):
    gives_up = False  # other groups may be well. We fall silent instead, and the root decides

    def __init__(self, transport: GroupTransport, rank: int, peers: Sequence[int]) -> None:
        """`peers` are the ranks that our entries go to: one leader on each other host."""
        super().__init__(transport)
        self._group_transport, self._rank, self._peers = transport, rank, peers
        self._parts: dict[int, LeaderPart] = {}
        self._loading: set[int] = set()  # engines that the root waits for
        self._for_root: deque[Report] = deque()
        self._next_heartbeat = self._next_entries = self._next_part_review = 0.0
        self._closed = False

    def _relayed_tables(self) -> set[int]:
        return super()._relayed_tables() | {OTHER_HOSTS}

    def lead(self) -> None:
        """Until the root says Close."""
        while not self._closed:
            try:
                if not self.step():
                    self._listen(TICK)
                self._report(self.transport.now())
            except CodecError as error:
                self._for_root.append(Failure(portable(error, self._rank)))

    def _listen(self, timeout: float) -> None:
        busy = any(not part.policy.is_idle for part in self._parts.values())
        super()._listen(min(timeout, REVIEW_SECONDS) if busy else timeout)

    def _note(self, report: Any) -> None:
        if isinstance(report, Entries):
            if loaded := self.engines.by_id.get(report.engine_id):
                loaded.relay.add((), report.entries, OTHER_HOSTS)
        elif isinstance(report, Order):
            self._take_order(report)
        elif isinstance(report, Cancel | SplitRequest | Reweigh):
            self._change_jobs(report)
        elif isinstance(report, Load):
            self._loading.add(self.engines.load(report, self._jobs.listened).id)
        elif isinstance(report, Unload):
            self.engines.unload(report.engine_id)
        elif isinstance(report, Close):
            self._closed = True
        elif isinstance(report, Compiling):
            if report.engine_id in self._loading:
                self._for_root.append(report)
        else:
            super()._note(report)
            if isinstance(report, Loaded) and report.error is not None:
                self._for_root.append(report._replace(rank=self._rank))
            elif isinstance(report, Failure):
                self._for_root.append(report)

    def _take_order(self, order: Order) -> None:
        if isinstance(order.task, Part):
            if loaded := self.engines.by_id.get(order.engine_id):
                part = LeaderPart(order.job_id, order.task, loaded, self._rank, self.workers)
                self._parts[part.id] = part
                self.start(part.run)
                return
        elif order.part_id in self._parts:
            part = self._parts[order.part_id]
            part.loaded.relay.add(order.proven, b"", self._table_of(0))
            part.policy.add(order.job_id, order.task)
            part.count_request(self.transport.now())
            return
        self._for_root.append(Reply(order.job_id, self._rank, None))

    def _change_jobs(self, change: Cancel | SplitRequest | Reweigh) -> None:
        if (part := self._parts.get(change[0])) is None:
            if isinstance(change, Cancel):
                for part in self._parts.values():
                    part.policy.cancel(change.job_id)
        elif isinstance(change, Cancel):
            part.close()
        elif isinstance(change, Reweigh):
            part.policy.reweigh(change.weights)
        else:
            part.policy.split()
            part.count_request(self.transport.now())

    def _report(self, now: float) -> None:
        jobs = self._jobs
        if review := now >= self._next_part_review:
            self._next_part_review = now + REVIEW_SECONDS
        for part in list(self._parts.values()):
            if review:
                part.policy.review()
            self._cancel(part.policy.take_obsolete())
            self._for_root += part.take_reports(now)
            if part.run.ended:
                del self._parts[part.id]
        for engine_id in list(self._loading):
            if (loaded := self.engines.by_id.get(engine_id)) is None:
                self._loading.remove(engine_id)
            elif self.engines.is_usable(loaded, jobs.silent, jobs.listened):
                self._loading.remove(engine_id)
                self._for_root.append(Loaded(engine_id, self._rank))
        if now >= self._next_entries:
            self._next_entries = now + max(ENTRIES_SECONDS * len(self._peers), REVIEW_SECONDS)
            self._send_entries()
        if jobs.all_silent:
            return
        if now >= self._next_heartbeat:
            self._next_heartbeat = now + HEARTBEAT_SECONDS
            held = [each for part in self._parts.values() for each in part.policy.job_ids()]
            if self._parts:
                self._for_root.append(Heartbeat([*self._parts, *held]))
        while self._for_root:
            self._group_transport.send_to_root(self._for_root.popleft())

    def _send_entries(self) -> None:
        for loaded in self.engines.by_id.values():
            if entries := loaded.relay.take(OTHER_HOSTS)[1]:
                self._group_transport.offer(self._peers, Entries(loaded.id, b"".join(entries)))
