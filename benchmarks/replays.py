"""A replay of one long history in memory against each peer's routine for a whole sequence: µs per slice.

python -m benchmarks.replays [WORD] [--sizes SEED]

beliefd's time runs from stamped messages to the figures of every report. Planning and compiling count for nobody.
"""

import time
from functools import partial

import numpy as np

from beliefd.monitor.hindsight import replay_in_hindsight
from beliefd.monitor.monitor import Monitor
from beliefd.monitor.replay import replay
from beliefd.monitor.settings import Settings
from beliefd.readings.columns import MESSAGE, Readings
from beliefd.readings.times import NO_TIME, SECOND
from benchmarks import contests, replay_peers

ROUNDS = 3
FEWEST_SLICES, MOST_SLICES, WORK = 500, 200_000, 3e8
START = 1_800_000_000 * SECOND

TASKS = {
    "filtered": replay,
    "smoothed": partial(replay_in_hindsight, smooth=True, most_likely=False),
    "most likely path": partial(replay_in_hindsight, smooth=False, most_likely=True),
}


def length(work):
    return int(np.clip(float(f"{WORK / work.cost:.1g}"), FEWEST_SLICES, MOST_SLICES))


def history_of(readings, random):
    """As it comes from a file: with a time, and a key by which to know a repeated row."""
    messages = np.zeros(len(readings), MESSAGE)
    messages["time"] = messages["arrival"] = START + SECOND * np.arange(len(readings))
    messages["index"], messages["key"] = NO_TIME, random.integers(1, 1 << 62, len(readings))
    return Readings(messages, readings)


def fresh_monitor(model):
    return Monitor("replay", model, Settings(listed=("asset",)))


def figures_of(monitor, outcomes):
    """Named as the peers name them."""
    assessment, figures = monitor.assessment, np.concatenate([outcome.figures for outcome in outcomes])
    found = {"log_likelihood": figures[:, assessment.log_likelihood].sum()}
    if discrete := assessment.discrete:
        found["chances"] = np.hstack([figures[:, assessment.beliefs[name]] for name in discrete])
    if continuous := [figures[:, columns] for name, columns in assessment.beliefs.items() if name not in discrete]:
        found["means"], found["sds"] = np.transpose(continuous)
    if outcomes[0].path is not None:
        found["path"] = np.concatenate([outcome.path for outcome in outcomes])
    return found


def seconds_per_slice(run, readings):
    began = time.perf_counter()
    run(readings)
    return (time.perf_counter() - began) / len(readings)


def compete(work, task, rivals, readings, random):
    """The contenders must first agree."""
    model, history = work.model(), history_of(readings, random)

    def ours(monitor, history):
        return list(TASKS[task](monitor, history))

    monitor = fresh_monitor(model)
    expected = figures_of(monitor, ours(monitor, history))
    timers = {"beliefd": lambda: seconds_per_slice(partial(ours, fresh_monitor(model)), history)}
    for name, make in rivals.items():
        run = make(work, task)
        for figure, found in run(readings).items():
            scale = len(readings) if figure == "log_likelihood" else 1
            contests.check_agreement(work, f"{name} ({figure})", np.asarray(found) / scale, expected[figure] / scale)
        timers[name] = partial(seconds_per_slice, run, readings)
    return contests.take_turns(timers, ROUNDS)


def main():
    arguments = contests.parse_arguments(__doc__)
    contests.print_header("Slices")
    for kind, work, random in contests.workloads(arguments.sizes):
        rivals, tasks = replay_peers.BY_KIND[kind]
        titles = {task: f"{work.title}: {task}" for task in tasks}
        if chosen := [task for task in tasks if arguments.word.lower() in titles[task].lower()]:
            readings = work.readings(length(work), 1, random)[:, 0]
            for task in chosen:
                contests.print_row(titles[task], len(readings), compete(work, task, rivals, readings, random))


if __name__ == "__main__":
    main()
