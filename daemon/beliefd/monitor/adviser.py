"""Reviews the advice after every update, in order."""

from beliefd.compiled.kernel import entry, inline
from beliefd.compiled.record import Ints, Record
from beliefd.decision.best import best_option
from beliefd.inference.batch import Batch
from beliefd.monitor.updates import Updates


class Adviser(Record):
    batch: Batch
    updates: Updates
    first_utility: int  # its column among the answers
    advised: Ints  # by asset: 0 before any advice, else 1 + 2 × the option + whether it was stale
    latest: Updates  # by asset; empty unless the monitor is live


@entry
def review(adviser: Adviser) -> int:
    """Fill in each update from the engine's answers. Returns how many updates there are."""
    batch, updates = adviser.batch, adviser.updates
    answers, figures = batch.answers, updates.figures
    for index in range(updates.count):
        update = updates.entries[index]
        row = update["row"]
        for column in range(answers.shape[1]):
            figures[index, column] = answers[row, column]
        update["troubled"] |= batch.conflicts[row] > 0
        for column in range(updates.conflict.shape[1] if update["troubled"] else 0):
            updates.conflict[index, column] = batch.conflicts[row] > 0 and batch.left_out[row, column]
        update["best"] = best_option(answers, row, adviser.first_utility)
        advice = 1 + 2 * update["best"] + update["stale"]
        has_decision = adviser.first_utility < answers.shape[1]
        update["new_advice"] = has_decision and advice != adviser.advised[update["asset"]]
        adviser.advised[update["asset"]] = advice
        if len(adviser.latest.entries):
            _copy(updates, index, adviser.latest, update["asset"])
    return updates.count


@inline
def _copy(source: Updates, index: int, target: Updates, place: int) -> None:
    target.entries[place] = source.entries[index]
    for column in range(source.figures.shape[1]):
        target.figures[place, column] = source.figures[index, column]
    for column in range(source.conflict.shape[1] if source.entries[index]["troubled"] else 0):
        target.conflict[place, column] = source.conflict[index, column]
        target.silent[place, column] = source.silent[index, column]
