"""From linear-Gaussian nodes to the matrices of a Kalman filter."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from beliefd.inference.kalman.gauges import Gauges
from beliefd.inference.kalman.gaussian import Motion
from beliefd.inference.kalman.state import State
from beliefd.inference.layout import Program, Site, table_of
from beliefd.model.factorise import factorise
from beliefd.model.polynomial import ONE, NotPolynomialError, as_polynomial
from beliefd.model.terms import Name, Value, names_in
from beliefd.network.network import Node, Slice
from beliefd.network.normal import is_correlated

# A linear form: the weight of each variable, of each noise (by its number), and of 1 (None).
Form = dict[Name | int | None, Value]


def linear_form(value: Value, among: Collection[str]) -> Form:
    polynomial = as_polynomial(value, (name for name in names_in([value]) if name.name in among), 1)
    return {None if monomial == ONE else monomial[0][0]: weight for monomial, weight in polynomial.items()}


def nonlinearity(node: Node, among: Collection[str]) -> str | None:
    """Why a node is not normal with a mean that is linear in those continuous variables; None if it is."""
    child, named = node.children[0], ", ".join(str(name) for name in node.names if name.name in among)
    if node.kind == "table":
        return f"{child} is discrete, and depends on {named}" if named else f"{child} is discrete"
    if node.kind != "normal":
        return f"{child} has a distribution other than normal"
    if names := [name for name in names_in(node.leaves[..., 1:].flat) if name.name in among]:
        return f"the noise of {child} depends on {names[0]}"
    try:
        for mean in node.leaves[..., 0].flat:
            linear_form(mean, among)
    except NotPolynomialError:
        return f"{child} is not linear in {named}"
    return None


def plan_motion(state: State, part: Slice, program: Program, size: int | None = None) -> Motion:
    """From the carried variables, if the slice has a past, to the state or its first `size` variables."""
    carried = state.carried if part is state.network.later else []
    forms, variances = _dynamics(state, part)
    noises, widths = dict[int, None](), []
    for form in (forms := forms[:size]):
        noises |= {source: None for source in form if isinstance(source, int)}
        widths.append(len(carried) + len(noises))
    return Motion(
        size=len(forms),
        carried=len(carried),
        noises=len(noises),
        widths=np.array(widths, np.int64),
        transition=program.block(form.get(Name(name, prev=True), 0.0) for form in forms for name in carried),
        offset=program.block(form.get(None, 0.0) for form in forms),
        mixing=program.block(form.get(noise, 0.0) for form in forms for noise in noises),
        variances=program.block(variances[noise] for noise in noises),
    )


def work_to_predict(state: State) -> int:
    return (len(state.names) + 2) * (len(state.carried) + len(state.names))


def cost_of_update(state: State, gauges: Gauges) -> int:
    size = len(state.names)
    return size * size * (2 * len(state.carried) + size + 3 * len(gauges.sensors)) // 2


def _dynamics(state: State, part: Slice) -> tuple[list[Form], list[Value]]:
    """Substitutes parents into children until each variable is a form in the past and the noises."""
    forms: dict[Name | int | None, Form] = {}
    variances: list[Value] = []
    for node in (node for node in part.nodes if node.children[0] in state.names):
        lower, own = factorise(node.leaves[:, 1:])
        for i, child in enumerate(node.children):
            form: Form = {len(variances) + j: lower[i, j] for j in range(i + 1) if own[j] != 0.0}
            for parent, weight in linear_form(node.leaves[i, 0], state.network.sizes).items():
                for source, share in forms.get(parent, {parent: 1.0}).items():
                    form[source] = form.get(source, 0.0) + weight * share
            forms[Name(child)] = {source: weight for source, weight in form.items() if weight != 0.0}
        variances.extend(own)
    return [forms[Name(name)] for name in state.names], variances


def plan_gauges(nodes: Iterable[Node], names: Sequence[str], program: Program, site: Site) -> Gauges:
    """The sensors among the nodes, for a belief about `names`."""
    sensors: list[tuple[int, ...]] = []
    vectors: list[tuple[int, ...]] = []
    layout, size = site.layout, len(names)
    for node in (node for node in nodes if node.children[0] in site.readings):
        count, leaves = len(node.children), node.leaves
        if node.children[0] in names:
            leaves = np.array([[Name(child), *[0.0] * count] for child in node.children], dtype=object)
        forms = [linear_form(mean, names) for mean in leaves[:, 0]]
        offsets = program.block(form.get(None, 0.0) for form in forms)
        weights = white = program.block(form.get(Name(name), 0.0) for form in forms for name in names)
        cov = factors = program.block(leaves[:, 1:].flat)
        if is_correlated(leaves):
            white, factors = layout.cells(count * size), layout.cells(count * count)
            vectors.append((len(sensors), count, cov, factors))
        for i, child in enumerate(node.children):
            row, diagonal = i * size, i * count + i
            reading = site.readings[child]
            sensors.append((reading, offsets + i, weights + row, cov + diagonal, white + row, factors + diagonal))
    return Gauges(
        size=size,
        sensors=table_of(sensors, 6),
        vectors=table_of(vectors, 4),
        centred=layout.cells(len(sensors)),
        work=layout.cells(2 * size),
    )
