"""What the daemon tells Prometheus. No label names an asset, so the series do not grow with the fleet."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from beliefd.monitor.monitor import Monitor
from beliefd.service.histogram import Histogram
from beliefd.service.link import Link

STAGES = ("queue", "decode", "filter", "decide", "publish")

_LATENCIES = [float(f"{digits}e{power}") for power in range(-6, 1) for digits in (1, 2.5, 5)] + [10]
_AGES = [0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 30, 60, 300, 900, 3600, 86400]
_ROWS = [2**power for power in range(13)]


class Meters:
    """One monitor's figures."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor
        self.latency = Histogram(_LATENCIES, unit=1e-9)
        self.stages = {stage: Histogram(_LATENCIES, unit=1e-9) for stage in STAGES}
        self.age = Histogram(_AGES, unit=1e-6)
        self.rows = Histogram(_ROWS)
        self.refused = Counter(invalid=0, empty=0)
        self.bad_values = self.conflicts = 0

    def fold(self) -> None:
        for histogram in (self.latency, self.age, self.rows, *self.stages.values()):
            histogram.fold()


def registry(meters: Sequence[Meters], link: Link, unmatched: Callable[[], int]) -> CollectorRegistry:
    found = CollectorRegistry()
    found.register(_Collector(meters, link, unmatched))
    ProcessCollector(registry=found)
    return found


class _Collector(Collector):
    def __init__(self, meters: Sequence[Meters], link: Link, unmatched: Callable[[], int]) -> None:
        self._meters, self._link, self._unmatched = meters, link, unmatched

    def collect(self) -> Iterator[Metric]:
        link = self._link
        yield self._histogram(
            "latency_seconds", "From a message's arrival to its report's hand-over.", lambda m: [([], m.latency)]
        )
        yield self._histogram(
            "stage_seconds",
            "Time in each stage: per message for the queue, per tick for the others.",
            lambda m: [([stage], histogram) for stage, histogram in m.stages.items()],
            "stage",
        )
        yield self._histogram("reading_age_seconds", "From a message's stamp to its arrival.", lambda m: [([], m.age)])
        yield self._histogram("tick_rows", "Messages taken in one tick.", lambda m: [([], m.rows)])

        messages = CounterMetricFamily(
            "beliefd_messages", "Messages by what became of them.", labels=["monitor", "outcome"]
        )
        for meters in self._meters:
            for outcome, count in (meters.monitor.tally() | meters.refused).items():
                messages.add_metric([meters.monitor.name, outcome], count)
        messages.add_metric(["", "unmatched"], self._unmatched())
        yield messages
        statements = CounterMetricFamily(
            "beliefd_statements", "Actions reported as done, and findings stated.", labels=["monitor", "name"]
        )
        for meters in self._meters:
            for name, count in meters.monitor.statements().items():
                statements.add_metric([meters.monitor.name, name], count)
        yield statements
        counter, gauge = CounterMetricFamily, GaugeMetricFamily
        yield self._each(
            counter,
            "restamped",
            "Messages whose stamp could not be right, taken at arrival.",
            lambda m: m.monitor.restamped,
        )
        yield self._each(
            counter, "bad_values", "Messages taken without a value that could not be read.", lambda m: m.bad_values
        )
        yield self._each(
            counter, "conflicts", "Reports that left out a reading which no state explains.", lambda m: m.conflicts
        )
        yield self._each(gauge, "assets", "Assets known.", lambda m: len(m.monitor.assets))
        yield self._each(gauge, "stale_assets", "Assets that have stopped reporting.", lambda m: m.monitor.stale_assets)
        yield gauge("beliefd_broker_connected", "1 while connected and subscribed.", value=link.ready.is_set())
        yield counter("beliefd_refused_messages", "Outgoing messages that the broker refused.", value=link.refused)
        yield counter("beliefd_broker_connections", "Connections made to the broker.", value=link.connections)
        yield counter(
            "beliefd_merged_messages",
            "Outgoing messages replaced by a newer one while the broker was slow.",
            value=link.merged,
        )

    def _histogram(
        self, name: str, about: str, parts: Callable[[Meters], Iterable[tuple[list[str], Histogram]]], *labels: str
    ) -> Metric:
        family = HistogramMetricFamily(f"beliefd_{name}", about, labels=["monitor", *labels])
        for meters in self._meters:
            for values, histogram in parts(meters):
                family.add_metric([meters.monitor.name, *values], *histogram.sample())
        return family

    def _each(
        self, kind: type[CounterMetricFamily | GaugeMetricFamily], name: str, about: str, value: Callable[[Meters], int]
    ) -> Metric:
        family = kind(f"beliefd_{name}", about, labels=["monitor"])
        for meters in self._meters:
            family.add_metric([meters.monitor.name], value(meters))
        return family
