"""`beliefd.Filter.step` against the fastest peer, for one asset and for a fleet: µs per asset and update.

python -m benchmarks.engines [WORD] [--sizes SEED]
"""

import time
from functools import partial

import numpy as np

import beliefd
from benchmarks import contests, peers

ROUNDS, SECONDS = 7, 0.1
# A looped peer costs the same for each asset, so a part of the fleet is enough to time it.
MOST_LOOPED = 100


def seconds_per_update(step, slices):
    steps, began = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - began) < SECONDS:
        for readings in slices:
            step(readings)
        steps += len(slices)
    return elapsed / steps / len(slices[0])


def results(step, result, slices):
    found = []
    for readings in slices:
        step(readings)
        found.append(np.array(result()))
    return np.array(found)


def compete(work, rivals, assets, random):
    """The contenders must first agree."""
    readings, fleet = work.readings(3 if assets > 1 else 50, assets, random), beliefd.Filter(work.model(), assets)
    expected = results(fleet.step, partial(work.result, fleet), readings)
    timers = {"beliefd": partial(seconds_per_update, fleet.step, list(readings))}
    for name, make in rivals.items():
        size = min(assets, MOST_LOOPED) if hasattr(make, "is_looped") else assets
        (step, result), slices = make(work, size), list(readings[:, :size])
        contests.check_agreement(work, name, results(step, result, slices), expected[:, :size])
        timers[name] = partial(seconds_per_update, step, slices)
    return contests.take_turns(timers, ROUNDS)


def main():
    arguments = contests.parse_arguments(__doc__)
    contests.print_header("Assets")
    for kind, work, random in contests.workloads(arguments.sizes):
        for assets in (1, work.fleet) if arguments.word.lower() in work.title.lower() else ():
            contests.print_row(work.title, assets, compete(work, peers.BY_KIND[kind], assets, random))


if __name__ == "__main__":
    main()
