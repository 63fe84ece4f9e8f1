"""`beliefd query`."""

import json
import math
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from beliefd.cli.arguments import ModelArgument, open_model, option
from beliefd.files.problems import not_one_of

if TYPE_CHECKING:
    from beliefd.model.definition import Model


def query(
    model: ModelArgument,
    evidence: Annotated[
        list[str] | None,
        typer.Option(
            "--evidence", "-e", metavar="NAME=VALUE", help="A reading, or the state of any discrete variable."
        ),
    ] = None,
    method: Annotated[str | None, typer.Option(help="In place of the model's `inference.method`.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a report.")] = False,
) -> None:
    """Give the beliefs and the advice for one slice of readings."""
    found = open_model(model)
    with option("--method"):
        found = _with_method(found, method) if method else found
    with option("--evidence"):
        values = _parse_evidence(found, evidence or [])
    report = _report(found, values)
    if "conflict" in report:
        print(f"warning: no state explains {', '.join(report['conflict'])}, so it was left out.", file=sys.stderr)
    print(json.dumps(report) if as_json else _as_text(found, report))


def _with_method(model: "Model", method: Any) -> "Model":
    from beliefd.model.schema import MethodName

    if method not in get_args(MethodName):
        raise ValueError(not_one_of(method, "a method", get_args(MethodName)))
    return replace(model, inference=replace(model.inference, method=method))


def _parse_evidence(model: "Model", evidence: list[str]) -> dict[str, float]:
    from beliefd.readings.values import parse_value

    allowed = [name for name, variable in model.variables.items() if variable.states or name in model.reading_names]
    values: dict[str, float] = {}
    for text in evidence:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise ValueError(f'"{text}" should be NAME=VALUE.')
        if name not in allowed:
            raise ValueError(not_one_of(name, "a reading or a discrete variable", allowed))
        if name in values:
            raise ValueError(f"{name} is given twice.")
        values[name] = parse_value(value, name, model.variables[name].states)
        lowest, highest = model.variables[name].range or (-math.inf, math.inf)
        if not lowest <= values[name] <= highest:
            print(f'warning: "{text}" is missing or out of range, so it was left out.', file=sys.stderr)
    return values


def _report(model: "Model", values: dict[str, float]) -> Any:
    from beliefd.monitor.monitor import Monitor
    from beliefd.monitor.reports import Reporter
    from beliefd.monitor.settings import Settings
    from beliefd.readings.columns import Inbox
    from beliefd.readings.times import NO_TIME

    findings = tuple(name for name in values if name not in model.reading_names)
    unread = [name for name, states in model.reading_states.items() if states and name not in (*values, *model.inputs)]
    monitor = Monitor(
        model.name, model, Settings(findings=findings, publish=tuple(dict.fromkeys([*model.publish, *unread])))
    )
    readings = [values.get(name, math.nan) for name in monitor.assessment.network.readings]
    inbox = Inbox(len(readings), 1)
    inbox.add(readings, monitor.assets[model.name])
    outcome = monitor.tick(inbox.take(), NO_TIME)
    return json.loads(Reporter(monitor).lines(outcome))


def _as_text(model: "Model", report: Any) -> str:
    rows = {}
    for name, belief in report["belief"].items():
        if model.variables[name].states:
            rows[name] = "  ".join(f"{state} {probability:.4f}" for state, probability in belief.items())
        else:
            rows[name] = f"{belief['mean']:.6g} ± {belief['sd']:.4g} {model.variables[name].unit}".strip()
    for name, forecast in report.get("forecasts", {}).items():
        times = (
            f"{float(quantile):.0%} by {_time(model, time)}"
            for quantile, time in forecast["quantiles"].items()
            if time is not None
        )
        rows[name] = ", ".join([*times, f"{forecast['probability']:.0%} within the horizon"])
    for name, decision in report.get("decisions", {}).items():
        worth = ", ".join(
            f"{choice} {math.nan if utility is None else utility:.6g}"
            for choice, utility in decision["expected_utility"].items()
        )
        rows[name] = f"{decision['best']}  (expected utility: {worth})"
    width = max(map(len, rows), default=0)
    return "\n".join(f"{name:<{width}}  {text}" for name, text in rows.items())


def _time(model: "Model", time: float) -> str:
    from beliefd.readings.times import SECOND, format_duration

    return format_duration(round(time * SECOND)) if isinstance(model.step, int) else f"{time:,.0f} messages"
