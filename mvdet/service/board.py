"""The newest state and the recent events, for any number of listeners.

Nothing is queued for a listener, so a slow one costs nothing: it gets the newest when it is ready.
"""

import asyncio
import json
import threading
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

_RECENT_EVENTS = 1000
"""Kept for a listener that falls behind, or reconnects."""
_LEAST_PAUSE = 0.08
"""Seconds between two messages to a listener, so that no frame of ten a second has to wait."""
_PING = 15.0
"""Seconds of silence, after which a comment keeps proxies from closing the stream."""


def _message(kind: str, content: Any) -> str:
    return f"event: {kind}\ndata: {json.dumps(content)}\n\n"


class Board:
    def __init__(self) -> None:
        self.latest: dict[str, dict[str, Any]] = {}
        """By kind."""
        self._messages: dict[str, str] = {}
        self._events: deque[tuple[int, str]] = deque(maxlen=_RECENT_EVENTS)
        self._last_id = time.time_ns() // 1000
        """From the clock, so that ids rise across restarts too."""
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._waiting: set[asyncio.Event] = set()
        self._is_closed = False

    def show(self, kind: str, content: dict[str, Any]) -> None:
        """It takes the place of the last of its kind."""
        with self._lock:
            if content == self.latest.get(kind):
                return
            self.latest[kind] = content
            self._messages.pop(kind, None)
        self._wake()

    def tell(self, kind: str, content: dict[str, Any]) -> dict[str, Any]:
        """Returns the event with its number, as `event_id`."""
        with self._lock:
            self._last_id += 1
            content = {"event_id": self._last_id, **content}
            self._events.append((self._last_id, f"id: {self._last_id}\n{_message(kind, content)}"))
        self._wake()
        return content

    def close(self) -> None:
        self._is_closed = True
        self._wake()

    def _wake(self) -> None:
        if self._loop and self._waiting:
            with suppress(RuntimeError):  # The server has ended.
                self._loop.call_soon_threadsafe(self._wake_all)

    def _wake_all(self) -> None:
        while self._waiting:
            self._waiting.pop().set()

    def _news(self, sent: dict[str, Any], after: int) -> tuple[str, int]:
        """What a listener lacks, and the last event's id. `sent` is brought up to date."""
        with self._lock:
            is_behind = after < self._last_id
            news = [text for number, text in self._events if number > after] if is_behind else []
            for kind, content in self.latest.items():
                if sent.get(kind) is not content:
                    sent[kind] = content
                    if kind not in self._messages:
                        self._messages[kind] = _message(kind, content)
                    news.append(self._messages[kind])
            return "".join(news), self._last_id

    async def listen(self, after: int | None = None) -> AsyncIterator[str]:
        """As server-sent events. `after` is the id of the last event that the listener has."""
        self._loop = asyncio.get_running_loop()
        sent: dict[str, Any] = {}
        after = self._last_id if after is None else after
        woken = asyncio.Event()
        try:
            while not self._is_closed:
                woken.clear()
                self._waiting.add(woken)
                news, after = self._news(sent, after)
                yield news or ":\n\n"
                await asyncio.sleep(_LEAST_PAUSE if news else 0)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PING):
                        await woken.wait()
        finally:
            self._waiting.discard(woken)
