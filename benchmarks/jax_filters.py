"""Filters for one asset in JAX, each as `(start, update)`, to be mapped over a fleet or scanned along a history.

`start(key)` is the belief before the first readings. `update(belief, readings)` gives the belief before the next ones,
and the figures of the workload's `result`.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model import inference as dynamax_hmm
from dynamax.linear_gaussian_ssm import inference as dynamax_kalman
from dynamax.nonlinear_gaussian_ssm import inference_ukf as dynamax_ukf

jax.config.update("jax_enable_x64", True)


def log_normal(error, variance):
    return -0.5 * (error * error / variance + jnp.log(2 * np.pi * variance))


def log_likelihoods(work, readings):
    """Of one slice, for each joint state of the chains."""
    scores = log_normal(readings.reshape(work.chains, 1, -1) - work.means, work.sds**2).sum(-1)
    return scores[0] if work.chains == 1 else sum(scores[c][states] for c, states in enumerate(work.joint[0]))


def dynamax_linear(work):
    n, m, no_input = work.states, work.sensors, jnp.zeros(0)

    def update(belief, readings):
        ahead = dynamax_kalman._predict(*belief, work.transition, jnp.zeros((n, 0)), jnp.zeros(n), work.noise, no_input)
        sensors = jnp.array(work.weights), jnp.zeros((m, 0)), jnp.zeros(m), jnp.diag(work.variances)
        mean, cov = dynamax_kalman._condition_on(*ahead, *sensors, no_input, readings)
        return (mean, cov), mean[0]

    return lambda _: (jnp.zeros(n), jnp.eye(n)), update


def dynamax_discrete(work):
    """Coupled chains become one chain of all their joint states."""
    _, start, transition = work.joint

    def update(belief, readings):
        filtered, _ = dynamax_hmm._condition_on(belief, log_likelihoods(work, readings))
        return dynamax_hmm._predict(filtered, transition), filtered.reshape(work.states, -1)[0].sum()

    return lambda _: jnp.array(start), update


def fused_dot(left, right):
    """XLA compiles this into the loop around it, where `jnp.dot` of all but tiny matrices calls a library."""
    return (left * right).sum(-1) if right.ndim == 1 else (left[..., None] * right).sum(-2)


def imm(work, dot=jnp.dot):
    """Sensors are read one at a time: for matrices this small, that beats a call to LAPACK for each."""

    def start(_):
        return jnp.array(work.start), jnp.zeros(work.offsets.shape), jnp.tile(work.start_cov, (work.modes, 1, 1))

    def condition(mean, cov, readings):
        score = 0.0
        for weights, noise, reading in zip(work.weights, work.variances, readings, strict=True):
            cross = dot(cov, weights)
            error, variance = reading - dot(mean, weights), dot(cross, weights) + noise
            mean, cov = mean + cross * (error / variance), cov - jnp.outer(cross, cross / variance)
            score += log_normal(error, variance)
        return mean, cov, score

    def merge(shares, means, covs):
        mean = dot(shares, means)
        spreads = covs + jax.vmap(jnp.outer)(means - mean, means - mean)
        return mean, jax.vmap(dot, (None, 1))(shares, spreads)

    def predict(mean, cov, transition, offset, noise):
        return dot(transition, mean) + offset, dot(dot(transition, cov), transition.T) + noise

    def update(belief, readings):
        means, covs, scores = jax.vmap(condition, (0, 0, None))(*belief[1:], readings)
        joint = belief[0] * jnp.exp(scores - scores.max())
        chances, score = joint / joint.sum(), jnp.log(joint.sum()) + scores.max()
        mean, cov = merge(chances, means, covs)
        figures = jnp.concatenate([chances, mean, jnp.sqrt(cov.diagonal()), score[None]])
        ahead = dot(chances, work.table)
        means, covs = jax.vmap(merge, (1, None, None))(chances[:, None] * work.table / ahead, means, covs)
        return (ahead, *jax.vmap(predict)(means, covs, work.transitions, work.offsets, work.noises)), figures

    return start, update


fused_imm = partial(imm, dot=fused_dot)


def dynamax_unscented(work):
    """Spared the log-likelihood: under `vmap` its LAPACK calls run beside the gain's, and can hang JAX on two cores."""
    points = work.kappa, *dynamax_ukf._compute_weights(work.states, 1, 0, work.kappa), jnp.zeros(0)
    move, sense = (lambda state, _: work.move(state, jnp.sin)), (lambda state, _: work.sense(state, jnp.cos))

    def update(belief, readings):
        _, mean, cov = dynamax_ukf._condition_on(*belief, sense, np.diag(work.variances), *points, readings)
        ahead = dynamax_ukf._predict(mean, cov, move, work.noise, *points)
        return ahead[:2], jnp.concatenate([mean, jnp.sqrt(cov.diagonal())])

    return lambda _: (jnp.zeros(work.states), jnp.array(work.start_cov)), update


def bootstrap(work):
    """Resamples systematically when the effective size falls below half, as beliefd does."""
    count, root = work.particles, np.linalg.cholesky(work.noise)
    even = partial(jnp.full, count, 1 / count, float)

    def start(key):
        key, draws = jax.random.split(key)
        return key, jax.random.normal(draws, (count, work.states)), even()

    def resample(key, states, weights):
        ends = jnp.ceil(count * jnp.cumsum(weights) - jax.random.uniform(key)).astype(np.int32)
        origins = jnp.cumsum(jnp.zeros(count, np.int32).at[ends[:-1]].add(1, mode="drop", indices_are_sorted=True))
        return states[origins], even()

    def update(belief, readings):
        (key, offset, draws), states = jax.random.split(belief[0], 3), belief[1]
        scores = log_normal(readings - work.sense(states, jnp.cos), work.variances).sum(1)
        joint = belief[2] * jnp.exp(scores - scores.max())
        weights, score = joint / joint.sum(), jnp.log(joint.sum()) + scores.max()
        mean = weights @ states
        figures = jnp.concatenate([mean, jnp.sqrt(weights @ (states - mean) ** 2), score[None]])
        is_thin = weights @ weights > 2 / count
        states, weights = jax.lax.cond(is_thin, resample, lambda _, *kept: kept, offset, states, weights)
        return (key, work.move(states, jnp.sin) + jax.random.normal(draws, states.shape) @ root.T, weights), figures

    return start, update
