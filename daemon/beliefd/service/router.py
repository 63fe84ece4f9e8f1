"""Hands each message to the inputs whose topic it matches."""

from collections.abc import Sequence
from time import time_ns

from beliefd.service.link import Message
from beliefd.service.pipeline import Pipeline
from beliefd.telemetry.topics import OWN_PREFIX

_MOST_REMEMBERED = 1_000_000
_LONGEST_REMEMBERED = 256

Route = tuple[Pipeline, int, str]  # with the input's position, and the asset


class Router:
    def __init__(self, pipelines: Sequence[Pipeline]) -> None:
        self._inputs = [(p, position, found) for p in pipelines for position, found in enumerate(p.config.inputs)]
        # By topic. Nearly every one has a single route, and a tuple around each would be megabytes.
        self._single: dict[str, Route] = {}
        self._several: dict[str, tuple[Route, ...]] = {}
        self.unmatched = 0

    def receive(self, message: Message) -> None:
        arrival = time_ns()
        if route := self._single.get(message.topic):
            pipeline, source, asset = route
            pipeline.receive(message, source, asset, arrival)
            return
        for pipeline, source, asset in self._several.get(message.topic) or self._find(message.topic):
            pipeline.receive(message, source, asset, arrival)

    def _find(self, topic: str) -> tuple[Route, ...]:
        # A wide pattern like "#" matches the daemon's own reports too.
        matches = (
            [] if topic.startswith(OWN_PREFIX) else [(*entry, entry[2].topic.match(topic)) for entry in self._inputs]
        )
        routes = tuple(
            (p, position, asset or found.asset) for p, position, found, asset in matches if asset is not None
        )
        if len(self._single) + len(self._several) >= _MOST_REMEMBERED:
            self._single.clear()
            self._several.clear()
        if routes and len(topic) <= _LONGEST_REMEMBERED:
            if len(routes) == 1:
                self._single[topic] = routes[0]
            else:
                self._several[topic] = routes
        self.unmatched += not routes
        return routes
