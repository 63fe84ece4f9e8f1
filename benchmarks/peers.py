"""Each peer as `(step, result)`: `step` takes one slice of (assets, sensors) readings, as a stream would give them.

A peer that handles one asset at a time is looped over the fleet. All compute in float64.
"""

from functools import partial

import cv2
import filterpy.kalman
import jax
import numpy as np
import pyagrum
from hmmlearn import _hmmc, stats

from benchmarks import jax_filters


def looped(single):
    """A fleet of filters from a maker of one."""

    def fleet(work, assets):
        filters = [single(work) for _ in range(assets)]
        if assets == 1:
            return filters[0]

        def step(readings):
            for index, (step_one, _) in enumerate(filters):
                step_one(readings[index : index + 1])

        return step, lambda: np.concatenate([result() for _, result in filters])

    fleet.is_looped = True
    return fleet


@looped
def opencv(work):
    kalman = cv2.KalmanFilter(work.states, work.sensors, 0, cv2.CV_64F)
    kalman.transitionMatrix, kalman.processNoiseCov = work.transition.copy(), work.noise.copy()
    kalman.measurementMatrix, kalman.measurementNoiseCov = work.weights.copy(), np.diag(work.variances)
    kalman.errorCovPost = np.eye(work.states)

    def step(readings):
        kalman.predict()
        kalman.correct(readings.T)

    return step, lambda: kalman.statePost[0]


@looped
def filterpy_kalman(work):
    kalman = filterpy.kalman.KalmanFilter(work.states, work.sensors)
    kalman.F, kalman.Q, kalman.H, kalman.R = work.transition, work.noise, work.weights, np.diag(work.variances)

    def step(readings):
        kalman.predict()
        kalman.update(readings[0])

    return step, lambda: kalman.x[0]


def moments(peer):
    return np.concatenate([peer.x, np.sqrt(peer.P.diagonal())])


@looped
def filterpy_imm(work):
    filters = [filterpy.kalman.KalmanFilter(work.states, work.sensors) for _ in range(work.modes)]
    for kalman, *motion in zip(filters, work.transitions, work.offsets, work.noises, strict=True):
        kalman.F, kalman.B, kalman.Q = motion
        kalman.x, kalman.H, kalman.R = np.zeros(work.states), work.weights, np.diag(work.variances)
    imm, before = filterpy.kalman.IMMEstimator(filters, work.start, work.table), None
    imm.cbar = work.start  # no transition comes before the first slice

    def step(readings):
        nonlocal before
        if before is not None:
            imm.predict(1.0)
        before = imm.cbar
        imm.update(readings[0])

    return step, lambda: np.hstack([imm.mu, moments(imm), np.log(before @ imm.likelihood)])[None]


@looped
def filterpy_unscented(work):
    points, has_begun = filterpy.kalman.JulierSigmaPoints(work.states, work.kappa), False
    ukf = filterpy.kalman.UnscentedKalmanFilter(
        work.states, work.sensors, 1, work.sense, lambda state, _: work.move(state), points
    )
    ukf.Q, ukf.R, ukf.sigmas_f = work.noise, np.diag(work.variances), points.sigma_points(ukf.x, ukf.P)

    def step(readings):
        nonlocal has_begun
        if has_begun:
            ukf.predict()
        ukf.update(readings[0])
        has_begun = True

    return step, lambda: moments(ukf)[None]


def jitted(name, make):
    """Two peers from one of `jax_filters`. A compiled loop over the assets often beats `vmap`, and can skip work."""

    def fleet(over_assets, work, assets):
        start, update = make(work)
        compiled = jax.jit(over_assets(update), donate_argnums=0)
        belief, found = jax.vmap(start)(jax.random.split(jax.random.key(0), assets)), None

        def step(readings):
            nonlocal belief, found
            belief, found = compiled(belief, readings)
            found.block_until_ready()

        return step, lambda: np.array(found)

    def in_a_loop(update):
        return lambda *arguments: jax.lax.map(lambda own: update(*own), arguments)

    return {f"{name}, vmap": partial(fleet, jax.vmap), f"{name}, lax.map": partial(fleet, in_a_loop)}


@looped
def hmmlearn_kernels(work):
    predicted, filtered, variances = work.start[0], None, work.sds[0] ** 2

    def step(readings):
        nonlocal predicted, filtered
        likelihood = np.exp(stats.log_multivariate_normal_density(readings, work.means[0], variances, "diag"))
        filtered = _hmmc.forward_scaling(predicted, work.transitions[0], likelihood)[1]
        predicted = filtered[0] @ work.transitions[0]

    return step, lambda: filtered[:, 0]


@looped
def pyagrum_chains(work):
    """Lazy propagation over two slices. The last belief enters as a chain-rule network over the earlier one."""
    network, chains = pyagrum.BayesNet(), range(work.chains)
    past, now = [f"p{c}" for c in chains], [f"x{c}" for c in chains]
    for name in past + now:
        network.add(name, work.states)
    for c in chains:
        for parent in past[:c][::-1]:
            network.addArc(parent, past[c])
        for parent in [past[c], past[c - 1]][: 1 + (c > 0)][::-1]:
            network.addArc(parent, now[c])
        network.cpt(now[c])[:] = work.transitions[c]
    belief = None

    def step(readings):
        nonlocal belief
        z = (readings.reshape(work.chains, 1, -1) - work.means) / work.sds
        likelihoods = (np.exp(-0.5 * z * z) / work.sds).prod(-1)
        if belief is None:
            belief = np.einsum(*[part for c in chains for part in (work.start[c] * likelihoods[c], [c])])
            return
        for c in chains:
            marginal = belief.sum(tuple(range(c + 1, work.chains)))
            network.cpt(past[c])[:] = marginal / marginal.sum(-1, keepdims=True)
        inference = pyagrum.LazyPropagation(network)
        inference.setEvidence(dict(zip(now, likelihoods.tolist(), strict=True)))
        inference.addJointTarget(set(now))
        belief = inference.jointPosterior(set(now)).reorganize(now[::-1]).toarray()

    return step, lambda: np.array([belief[0].sum() / belief.sum()])


BY_KIND = {
    "kalman": {"OpenCV": opencv, "filterpy": filterpy_kalman} | jitted("dynamax", jax_filters.dynamax_linear),
    "hmm": {"hmmlearn": hmmlearn_kernels} | jitted("dynamax", jax_filters.dynamax_discrete),
    "coupled": {"pyAgrum": pyagrum_chains} | jitted("dynamax", jax_filters.dynamax_discrete),
    "switching": {"filterpy": filterpy_imm}
    | jitted("JAX", jax_filters.imm)
    | jitted("fused JAX", jax_filters.fused_imm),
    "unscented": {"filterpy": filterpy_unscented} | jitted("dynamax", jax_filters.dynamax_unscented),
    "particles": jitted("JAX", jax_filters.bootstrap),
}
