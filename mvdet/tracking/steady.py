"""A head count for people to read: it follows who comes and goes, and not the flicker."""

from collections import deque

_WINDOW = 1.5
"""Seconds. Someone who is hidden for a moment, or who cuts a zone's corner, takes less."""
_STRAYS = 0.2
"""The share of the window's frames that may speak against a change."""


class SteadyCount:
    """It moves only when nearly all recent counts are above it, or nearly all are below."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, int]] = deque()
        self._shown = 0

    def update(self, time: float | None, count: int | None) -> int | None:
        """An unknown count is unknown at once. With no time, each count stands as it is."""
        if time is None or count is None:
            return count
        self._recent.append((time, count))
        while self._recent[0][0] <= time - _WINDOW:
            self._recent.popleft()
        counts = sorted(count for _, count in self._recent)
        strays = int(_STRAYS * len(counts))
        self._shown = min(max(self._shown, counts[strays]), counts[-1 - strays])
        return self._shown
