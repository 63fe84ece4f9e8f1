"""Warnings that cannot flood the log."""

import logging
import time
from collections import Counter

_QUIET_SECONDS = 10.0


class Throttle:
    """Logs at most one warning of each kind in ten seconds, and says how many it held back."""

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._quiet_until: dict[object, float] = {}
        self._held_back: Counter[object] = Counter()

    def warn(self, kind: object, message: str, *arguments: object) -> bool:
        """Whether it was logged."""
        now = time.monotonic()
        if now < self._quiet_until.get(kind, now):
            self._held_back[kind] += 1
            return False
        self._quiet_until[kind] = now + _QUIET_SECONDS
        more = self._held_back.pop(kind, 0)
        # A payload's text must not forge a line of the log.
        text = "".join(sign if sign.isprintable() else repr(sign)[1:-1] for sign in message % arguments)
        self._log.warning("%s%s", text, f" (and {more:,} more like it)" if more else "")
        return True
