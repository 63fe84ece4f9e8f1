"""The size of a process whose live monitor has taken 40 slices of each of 100,000 assets. Needs Linux.

python -m benchmarks.memory MODEL      a model file, a shipped model, or STATESxSENSORS for a random HMM

Run it twice: a process that has had to compile stays larger.
"""

import re
import sys
from pathlib import Path

import numpy as np

import beliefd
from beliefd.monitor.monitor import Monitor
from beliefd.monitor.settings import Settings
from beliefd.monitor.window import beliefs_kept
from beliefd.readings.columns import MESSAGE, Readings
from beliefd.readings.times import NO_TIME, SECOND
from benchmarks.workloads import Chains

ASSETS, SLICES = 100_000, 40
IN_A_TICK = 1024  # the most that the daemon queues
START = 1_800_000_000 * SECOND


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def load(name, random):
    if size := re.fullmatch(r"(\d+)x(\d+)", name):
        return Chains(1, int(size[1]), int(size[2]), random).model()
    return beliefd.load_model(name)


def feed(monitor, random):
    """Stamped messages with keys. What they read makes no difference to memory."""
    model = monitor.model
    step = model.step if isinstance(model.step, int) else SECOND
    for now in range(START, START + SLICES * step, step):
        for first in range(0, ASSETS, IN_A_TICK):
            assets = [monitor.assets[f"asset-{number:06}"] for number in range(first, min(first + IN_A_TICK, ASSETS))]
            messages = np.zeros(len(assets), MESSAGE)
            messages["asset"], messages["time"], messages["arrival"], messages["index"] = assets, now, now, NO_TIME
            messages["key"] = random.integers(1, 1 << 62, len(assets))
            monitor.tick(Readings(messages, np.ones((len(assets), len(model.reading_names)))), now)
            while monitor.is_behind:
                monitor.tick(monitor.nothing, now)


def main(name):
    random = np.random.default_rng(0)
    monitor = Monitor("memory", load(name, random), Settings(live=True))
    empty = megabytes("VmRSS")
    feed(monitor, random)
    assert monitor.tally()["taken"] == ASSETS * SLICES
    resident, peak = megabytes("VmRSS"), megabytes("VmHWM")
    print(
        f"{name}: {len(monitor.model.reading_names)} readings,"
        f" {beliefs_kept(monitor.settings.lateness)} beliefs of {monitor.assessment.engine.row_size} floats an asset"
    )
    print(f"without assets  {empty:5.0f} MB")
    print(f"resident        {resident:5.0f} MB, {(resident - empty) * 1e6 / ASSETS:,.0f} bytes an asset")
    print(f"peak            {peak:5.0f} MB")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
