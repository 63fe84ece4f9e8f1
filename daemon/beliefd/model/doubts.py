"""What a model's decisions are allowed to say, but probably do not mean."""

from collections.abc import Iterator

from beliefd.model.definition import Model


def doubts(model: Model) -> Iterator[str]:
    used = {
        name.name
        for found in (*model.utilities, *(model.running_costs if model.recurs else ()))
        for name in found.names
    }
    used |= {name for decision in model.decisions for name in decision.knows}
    for found in reversed(model.later):
        if found.children[0] in model.outcomes and used.intersection(found.children):
            used |= {name.name for name in found.names if not name.prev}
    for decision in (decision for decision in model.decisions if decision.name not in used and not model.recurs):
        yield (
            f"nothing that is weighed depends on {decision.name}, so its advice never changes."
            ' Running costs, and what it does in later slices, count only with a "discount".'
        )
    for name in (name for name, position in model.outcomes.items() if position + 1 < len(model.decisions)):
        if name not in used:
            yield f'{name} is in no utility and no "knows", so finding it out is worth nothing.'
