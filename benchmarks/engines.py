"""`beliefd.Filter.step` against the fastest peer, for one asset and for a fleet.

python -m benchmarks.engines [WORD]      only the workloads whose title has that word
"""

import sys
import time

import numpy as np

import beliefd
from benchmarks import peers
from benchmarks.workloads import Chains, Linear

FLEET = 10_000
ROUNDS, SECONDS = 7, 0.1
# A looped peer costs the same for each asset, so a part of the fleet is enough to time it.
MOST_LOOPED = 100


def contests(random):
    linear = {"OpenCV": peers.opencv, "filterpy": peers.filterpy_kalman, "dynamax": peers.dynamax_linear}
    hmm = {"hmmlearn": peers.hmmlearn_kernels, "dynamax": peers.dynamax_discrete}
    coupled = {"pyAgrum": peers.pyagrum_chains, "dynamax": peers.dynamax_discrete}
    yield from ((Linear(*size, random), linear) for size in [(2, 1), (4, 2), (12, 6), (30, 10)])
    yield from ((Chains(1, *size, random), hmm) for size in [(4, 8), (32, 8), (128, 3)])
    yield from ((Chains(*size, 1, random), coupled) for size in [(3, 3), (6, 3)])


def seconds_per_step(step, slices):
    steps, began = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - began) < SECONDS:
        for readings in slices:
            step(readings)
        steps += len(slices)
    return elapsed / steps


def compete(work, rivals, assets, random):
    """Median µs per asset and update. The contenders take turns, and must first agree."""
    readings = random.normal(size=(3 if assets > 1 else 50, assets, work.sensors))
    fleet = beliefd.Filter(work.model(), assets)
    contenders = {"beliefd": (fleet.step, lambda: work.result(fleet), list(readings))}
    for name, make in rivals.items():
        size = min(assets, MOST_LOOPED) if hasattr(make, "is_looped") else assets
        contenders[name] = (*make(work, size), list(readings[:, :size]))
    for name, (step, result, slices) in contenders.items():
        for values in slices:
            step(values)
        np.testing.assert_allclose(result(), work.result(fleet)[: len(slices[0])], atol=1e-6, err_msg=name)
    rounds = [
        [seconds_per_step(step, slices) / len(slices[0]) for step, _, slices in contenders.values()]
        for _ in range(ROUNDS)
    ]
    return dict(zip(contenders, np.median(rounds, axis=0) * 1e6, strict=True))


def main():
    random = np.random.default_rng(0)
    print("| Model | Assets | beliefd (µs) | Fastest peer | Its time (µs) | Ratio |\n|---|--:|--:|---|--:|--:|")
    for work, rivals in contests(random):
        for assets in (1, FLEET) if "".join(sys.argv[1:]) in work.title else ():
            times = compete(work, rivals, assets, random)
            ours, best = times.pop("beliefd"), min(rivals, key=times.get)
            print(
                f"| {work.title} | {assets:,} | {ours:.3g} | {best} | {times[best]:.3g} | {times[best] / ours:.1f}x |",
                flush=True,
            )


if __name__ == "__main__":
    main()
