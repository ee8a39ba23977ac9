"""Alerts on zones that stay too full."""

from mvdet.detections import Alert
from mvdet.scene.schema import AlertEntry

_CALM = 3.0
"""Seconds within its limit, after which a zone is no longer full. A shorter dip is ignored."""


class AlertWatch:
    def __init__(self, name: str, rule: AlertEntry) -> None:
        self.name = name
        self.rule = rule
        self.is_raised = False
        self._full_since: float | None = None
        self._calm_since: float | None = None

    def update(self, frame: int, time: float, count: int | None) -> list[Alert]:
        """While the count is unknown, the alert stays as it is, and its waits begin again."""
        if count is None:
            self._full_since = self._calm_since = None
            return []
        if count > self.rule.over:
            self._calm_since = None
            if self._full_since is None:
                self._full_since = time
            is_raised = self.is_raised or time - self._full_since >= self.rule.seconds
        else:
            if self._calm_since is None:
                self._calm_since = time
            is_calm = time - self._calm_since >= _CALM
            if is_calm:
                self._full_since = None
            is_raised = self.is_raised and not is_calm
        if is_raised == self.is_raised:
            return []
        self.is_raised = is_raised
        state = "raised" if is_raised else "cleared"
        return [Alert(self.name, self.rule.zone, frame, time, state, count)]
