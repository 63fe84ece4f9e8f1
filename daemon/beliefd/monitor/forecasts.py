"""Reports on the assets that have gone stale. They leave the stored beliefs alone."""

from beliefd.compiled.kernel import entry, kernel
from beliefd.inference.batch import NOWHERE
from beliefd.monitor.timeline import Timeline
from beliefd.readings.times import NEVER, NO_TIME


@entry
def forecast_overdue(timeline: Timeline, assets: int, now: int) -> None:
    """Add to the tick a forecast for each asset that is due one, as far as its bounds on work allow."""
    pulse, next_due = timeline.pulse, NEVER
    for asset in range(assets):
        state = timeline.assets[asset]
        if not state["known"]:
            timeline.meet(asset, now)
        due = pulse.rhythms[asset, 0]["due"] <= now and state["put_off_in"] != timeline.tick
        if due and timeline.has_room() and timeline.strides_left > 0:
            state["stale"] = True
            _forecast(timeline, asset, now)
            pulse.postpone(asset, now)
        next_due = min(next_due, pulse.rhythms[asset, 0]["due"])
    timeline.next_due = next_due


@kernel
def _forecast(timeline: Timeline, asset: int, now: int) -> None:
    window, state = timeline.window, timeline.assets[asset]
    count, target = window.rings[asset]["count"], window.forecast_slot(asset)
    wanted = timeline.slice_at(now) if timeline.step else 0
    source = NOWHERE
    if count:
        # Going on from the last forecast keeps the work small however long the silence lasts.
        source = target if state["has_forecast"] and window.slices[target] < wanted else window.newest(asset)
        start = window.slices[source]
        if not timeline.step or wanted <= start:
            # No slice has passed, or none passes without a message: say the same again.
            window.recompute(asset, count - 1)
            timeline.report(asset, start, timeline.step > 0, NO_TIME, now)
            return
        wanted = start + min(wanted - start, timeline.stride_from(source))
    gap = wanted - window.slices[source] if count else 1
    timeline.strides_left -= gap if timeline.stride < NEVER else 0
    window.clear(target, wanted)
    timeline.apply_presets(asset, target)
    window.compute(asset, source, target, gap)
    state["has_forecast"] = True
    timeline.report(asset, wanted, timeline.step > 0, NO_TIME, now)
