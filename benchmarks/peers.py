"""Each peer as `(step, result)`: `step` takes one slice of (assets, sensors) readings, as a stream would give them.

A peer that handles one asset at a time is looped over the fleet. All compute in float64.
"""

import cv2
import filterpy.kalman
import jax
import jax.numpy as jnp
import numpy as np
import pyagrum
from dynamax.hidden_markov_model import inference as dynamax_hmm
from dynamax.linear_gaussian_ssm import inference as dynamax_kalman
from hmmlearn import _hmmc, stats

jax.config.update("jax_enable_x64", True)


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


def jitted(update, start, assets, pick):
    """`update(belief, readings)` for one asset, compiled and mapped over the fleet."""
    compiled = jax.jit(jax.vmap(update), donate_argnums=0)
    belief = jax.tree.map(lambda part: jnp.array(np.broadcast_to(part, (assets, *part.shape))), start)

    def step(readings):
        nonlocal belief
        belief = jax.block_until_ready(compiled(belief, readings))

    return step, lambda: np.array(pick(belief))


def dynamax_linear(work, assets):
    no_input, zero = jnp.zeros(0), jnp.zeros

    def update(belief, reading):
        n, m = work.states, work.sensors
        mean, cov = dynamax_kalman._predict(*belief, work.transition, zero((n, 0)), zero(n), work.noise, no_input)
        sensors = jnp.array(work.weights), zero((m, 0)), zero(m), jnp.diag(work.variances)
        return dynamax_kalman._condition_on(mean, cov, *sensors, no_input, reading)

    return jitted(update, (np.zeros(work.states), np.eye(work.states)), assets, lambda belief: belief[0][:, 0])


def dynamax_discrete(work, assets):
    """Coupled chains become one chain of all their joint states."""
    joint = np.indices((work.states,) * work.chains).reshape(work.chains, -1)
    start = np.prod([work.start[c][joint[c]] for c in range(work.chains)], axis=0)
    rows = [work.transitions[c][(joint[c], joint[c - 1])[: 1 + (c > 0)]] for c in range(work.chains)]
    transition = np.prod([rows[c][:, joint[c]] for c in range(work.chains)], axis=0)

    def update(belief, reading):
        scores = jax.scipy.stats.norm.logpdf(reading.reshape(work.chains, 1, -1), work.means, work.sds).sum(-1)
        likelihood = scores[0] if work.chains == 1 else sum(scores[c][joint[c]] for c in range(work.chains))
        filtered, _ = dynamax_hmm._condition_on(belief[0], likelihood)
        return dynamax_hmm._predict(filtered, transition), filtered

    return jitted(update, (start, start), assets, lambda belief: belief[1][:, joint[0] == 0].sum(1))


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
