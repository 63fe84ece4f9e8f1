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
        self._routes: dict[str, tuple[Route, ...]] = {}
        self.unmatched = 0

    def receive(self, message: Message) -> None:
        arrival = time_ns()
        for pipeline, source, asset in self._routes.get(message.topic) or self._find(message.topic):
            pipeline.receive(message, source, asset, arrival)

    def _find(self, topic: str) -> tuple[Route, ...]:
        # A wide pattern like "#" matches the daemon's own reports too.
        matches = (
            [] if topic.startswith(OWN_PREFIX) else [(*entry, entry[2].topic.match(topic)) for entry in self._inputs]
        )
        routes = tuple(
            (p, position, asset or found.asset) for p, position, found, asset in matches if asset is not None
        )
        if len(self._routes) >= _MOST_REMEMBERED:
            self._routes.clear()
        if routes and len(topic) <= _LONGEST_REMEMBERED:
            self._routes[topic] = routes
        self.unmatched += not routes
        return routes
