"""An outcome as JSON: reports, and advice.

Everything in a report that is the same from one to the next is encoded once, as a template.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from beliefd.monitor.monitor import Monitor, Outcome
from beliefd.monitor.updates import each_update
from beliefd.readings.times import NO_TIME, format_time

_encode = msgspec.json.Encoder().encode
_GAP = msgspec.Raw(b"\0")  # no JSON text can hold this byte


def _template(shape: dict[str, Any]) -> bytes:
    """With `%b` for each gap, and without the closing brace."""
    return _encode(shape)[:-1].replace(b"%", b"%%").replace(b"\0", b"%b")


@lru_cache(maxsize=1024)
def _time(instant: int) -> bytes:
    return _encode(None if instant == NO_TIME else format_time(instant))


class Reporter:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._names = monitor, monitor.assets.names
        self._indexed = monitor.model.step == "message"
        self._width = monitor.assessment.utilities.stop
        decision = monitor.model.decision
        self._options = decision.options if decision else ()
        self._templates = [
            [self._report_template(stale, best) for best in self._options or [""]] for stale in (False, True)
        ]

    def reports(self, outcome: Outcome) -> Iterator[tuple[bytes, int, int, bool, bool]]:
        """Each report up to its closing brace, so that the sender can add to it.

        With it come the update's `asset`, `arrival`, `troubled` and `new_advice`.
        """
        # One call encodes every number of the tick, several times faster than formatting each.
        figures = _encode(outcome.figures.ravel().tolist())[1:-1].split(b",")
        templates, names, width, indexed = self._templates, self._names, self._width, self._indexed
        start = 0
        for asset, time, index, arrival, stale, troubled, new_advice, best, _ in each_update(outcome.updates):
            report = templates[stale][best] % (_encode(names[asset]), _time(time), *figures[start : start + width])
            if indexed or time == NO_TIME:
                report += b',"index":%d' % index
            if troubled:
                report += self._troubles(outcome, start // width)
            yield report, asset, arrival, troubled, new_advice
            start += width

    def lines(self, outcome: Outcome) -> bytes:
        """The reports as JSON Lines."""
        reports = [found[0] for found in self.reports(outcome)]
        if outcome.path is not None:
            variables = [self._monitor.model.variables[name] for name in self._monitor.assessment.discrete]
            for index, states in enumerate(outcome.path.tolist()):
                named = {variable.name: variable.states[s] for variable, s in zip(variables, states, strict=True)}
                reports[index] += b',"most_likely":' + _encode(named)
        return b"}\n".join([*reports, b""])

    def advice(self, outcome: Outcome, index: int) -> bytes:
        return self.advice_from(outcome.updates["asset"][index], *self.advice_figures(outcome, index))

    def advice_figures(self, outcome: Outcome, index: int) -> tuple[Any, ...]:
        """What `advice_from` takes after the asset: enough to write this advice again."""
        _, time, _, _, stale, _, _, best, _ = outcome.updates[index].item()
        return time, stale, best, *outcome.figures[index, self._monitor.assessment.utilities].tolist()

    def advice_from(self, asset: int, time: int, stale: bool, best: int, *utilities: float) -> bytes:
        monitor = self._monitor
        assert monitor.model.decision
        return _encode(
            {
                "monitor": monitor.name,
                "asset": self._names[asset],
                "time": msgspec.Raw(_time(time)),
                "stale": stale,
                "decision": monitor.model.decision.name,
                "best": self._options[best],
                "expected_utility": dict(zip(self._options, utilities, strict=True)),
            }
        )

    def _report_template(self, stale: bool, best: str) -> bytes:
        monitor = self._monitor
        belief = {
            name: dict.fromkeys(monitor.model.variables[name].figures, _GAP) for name in monitor.assessment.beliefs
        }
        shape = {"monitor": monitor.name, "asset": _GAP, "time": _GAP, "stale": stale, "belief": belief}
        shape["log_likelihood"] = _GAP
        if monitor.assessment.effective_sample_size is not None:
            shape["effective_sample_size"] = _GAP
        if forecasts := monitor.model.forecasts:
            shape["forecasts"] = {
                found.name: {"quantiles": dict.fromkeys(found.labels, _GAP), "probability": _GAP} for found in forecasts
            }
        if decision := monitor.model.decision:
            shape["decisions"] = {decision.name: {"best": best, "expected_utility": dict.fromkeys(self._options, _GAP)}}
        return _template(shape)

    def _troubles(self, outcome: Outcome, index: int) -> bytes:
        readings = self._monitor.assessment.network.readings
        marks = {"conflict": outcome.conflict[index], "silent": outcome.silent[index]}
        named = {key: [readings[column] for column in np.flatnonzero(row)] for key, row in marks.items() if row.any()}
        return b"," + _encode(named)[1:-1]
