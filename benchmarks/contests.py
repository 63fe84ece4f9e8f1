"""What the engine benchmarks share: which workloads run, what agreement is, and how contenders are timed."""

import argparse
import zlib
from functools import partial

import numpy as np

from benchmarks.workloads import Chains, Linear, Particles, Switching, Unscented

# A peer that takes this many times as long as another in the first round is not timed again.
HOPELESS = 3

# For each kind: its maker, the usual sizes, and the least and the most for drawn ones.
KINDS = {
    "kalman": (Linear, [(2, 1), (4, 2), (12, 6), (30, 10)], (2, 1), (32, 12)),
    "hmm": (partial(Chains, 1), [(4, 8), (32, 8), (128, 3)], (2, 1), (150, 10)),
    "coupled": (lambda chains, states, random: Chains(chains, states, 1, random), [(3, 3), (6, 3)], (2, 2), (5, 4)),
    "switching": (Switching, [(2, 2, 1), (3, 4, 2), (5, 8, 4)], (2, 1, 1), (5, 10, 5)),
    "unscented": (Unscented, [(2, 1), (4, 2), (12, 6)], (1, 1), (14, 7)),
    "particles": (Particles, [(1024, 1), (1024, 4), (10_016, 1), (10_016, 4)], (500, 1), (12_000, 5)),
}


def parse_arguments(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("word", metavar="WORD", nargs="?", default="", help="only the rows whose title has this")
    parser.add_argument("--sizes", metavar="SEED", type=int, help="draw other sizes than the usual ones")
    return parser.parse_args()


def drawn_sizes(count, least, most, random):
    """Even on a log scale. Each dimension has one draw from each of `count` bands, so every run spans the range."""
    bands = np.column_stack([random.permutation(count) for _ in least])
    shares = (bands + random.random(bands.shape)) / count
    return sorted((least * (np.add(most, 1) / least) ** shares).astype(int).tolist())


def workloads(seed):
    """Each with its kind, and a generator of its own, so that it is the same whichever others are run."""
    for kind, (make, usual, least, most) in KINDS.items():
        key = [zlib.crc32(kind.encode()), seed or 0]
        for size in usual if seed is None else drawn_sizes(len(usual), least, most, np.random.default_rng(key)):
            random = np.random.default_rng([*key, *size])
            yield kind, make(*size, random), random


def check_agreement(work, name, found, expected):
    assert found.shape == expected.shape, f"{work.title}: {name} gives {found.shape}, and beliefd {expected.shape}"
    error = np.sqrt(np.mean((found - expected) ** 2))
    assert error <= work.tolerance, f"{work.title}: {name} is {error:.2g} from beliefd, over {work.tolerance:.2g}"


def take_turns(timers, rounds):
    """The median of each timer."""
    times = {name: [timer()] for name, timer in timers.items()}
    best = min(first for name, (first,) in times.items() if name != "beliefd")
    hopeful = {name: found for name, found in times.items() if name == "beliefd" or found[0] < HOPELESS * best}
    for _ in range(rounds - 1):
        for name, found in hopeful.items():
            found.append(timers[name]())
    return {name: np.median(found) for name, found in times.items()}


def print_header(count):
    print(f"| Model | {count} | beliefd (µs) | Fastest peer | Its time (µs) | Ratio |\n|---|--:|--:|---|--:|--:|")


def print_row(title, count, seconds):
    best = min(seconds.keys() - {"beliefd"}, key=seconds.get)
    ours, theirs = (float(f"{seconds[name] * 1e6:.3g}") for name in ("beliefd", best))
    ratio = seconds[best] / seconds["beliefd"]
    # Where the fastest peer was written for this benchmark, the library that users would reach for is given too.
    library = (
        f" (filterpy: {seconds['filterpy'] / seconds['beliefd']:,.0f}x)"
        if "JAX" in best and "filterpy" in seconds
        else ""
    )
    print(
        f"| {title} | {count:,} | {ours:,g} | {best} | {theirs:,g} | {ratio:.{1 + int(ratio < 1)}f}x{library} |",
        flush=True,
    )
