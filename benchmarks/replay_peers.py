"""Each peer's routine for a whole sequence, as a function from (slices, sensors) readings to named figures.

The figures are (slices, ...) arrays of `chances`, `means`, `sds` or the `path`, and the total `log_likelihood`.
All compute in float64.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from dynamax import hidden_markov_model as dynamax_hmm
from dynamax import linear_gaussian_ssm as dynamax_kalman
from dynamax import nonlinear_gaussian_ssm as dynamax_ukf
from dynamax.linear_gaussian_ssm.inference import make_lgssm_params
from hmmlearn import _hmmc, hmm
from statsmodels.tsa.statespace import kalman_filter, kalman_smoother

from benchmarks import jax_filters


def jitted(routine):
    """A peer from `routine(work, task, readings)`, compiled as a whole."""

    def peer(work, task):
        compiled = jax.jit(partial(routine, work, task))
        return lambda readings: jax.block_until_ready(compiled(readings))

    return peer


def normals(means, covariances, score):
    return {"means": means, "sds": covariances.diagonal(axis1=1, axis2=2) ** 0.5, "log_likelihood": score}


def dynamax_normals(found, task):
    if task == "smoothed":
        return normals(found.smoothed_means, found.smoothed_covariances, found.marginal_loglik)
    return normals(found.filtered_means, found.filtered_covariances, found.marginal_loglik)


@jitted
def dynamax_linear(work, task, readings):
    arrays = np.zeros(work.states), work.start_cov, work.transition, work.noise, work.weights, np.diag(work.variances)
    routine = dynamax_kalman.lgssm_smoother if task == "smoothed" else dynamax_kalman.lgssm_filter
    return dynamax_normals(routine(make_lgssm_params(*map(jnp.array, arrays)), readings), task)


@jitted
def dynamax_unscented(work, task, readings):
    motion, sensors = partial(work.move, sin=jnp.sin), partial(work.sense, cos=jnp.cos)
    model = dynamax_ukf.ParamsNLGSSM(
        jnp.zeros(work.states), work.start_cov, motion, work.noise, sensors, np.diag(work.variances)
    )
    routine = dynamax_ukf.unscented_kalman_smoother if task == "smoothed" else dynamax_ukf.unscented_kalman_filter
    return dynamax_normals(routine(model, readings, dynamax_ukf.UKFHyperParams(1, 0, work.kappa)), task)


def statsmodels_linear(work, task):
    """As it does by default, it stops updating the covariance once that has settled. It keeps only what is needed."""

    def run(readings):
        peer = kalman_smoother.KalmanSmoother(work.sensors, work.states)
        peer.bind(readings)
        peer["design"], peer["obs_cov"], peer["selection"] = work.weights, np.diag(work.variances), np.eye(work.states)
        peer["transition"], peer["state_cov"] = work.transition, work.noise
        peer.initialize_known(np.zeros(work.states), work.start_cov)
        if task == "smoothed":
            score = np.sum(peer._filter().loglikelihood)
            found = peer._smooth(kalman_smoother.SMOOTHER_STATE | kalman_smoother.SMOOTHER_STATE_COV)
            return normals(np.asarray(found.smoothed_state).T, np.asarray(found.smoothed_state_cov).T, score)
        found = peer._filter(conserve_memory=kalman_filter.MEMORY_NO_SMOOTHING | kalman_filter.MEMORY_NO_STD_FORECAST)
        score = np.sum(found.loglikelihood)
        return normals(np.asarray(found.filtered_state).T, np.asarray(found.filtered_state_cov).T, score)

    return run


def marginals(work, chances, score):
    """Of each chain, from the chances of the joint states."""
    members = np.hstack([np.eye(work.states)[states] for states in work.joint[0]])
    return {"chances": chances if work.chains == 1 else chances @ members, "log_likelihood": score}


@jitted
def dynamax_discrete(work, task, readings):
    joint, start, transition = map(jnp.array, work.joint)
    model = start, transition, jax.vmap(partial(jax_filters.log_likelihoods, work))(readings)
    if task == "most likely path":
        return {"path": joint.T[dynamax_hmm.hmm_posterior_mode(*model)]}
    if task == "smoothed":
        found = dynamax_hmm.hmm_smoother(*model)  # jit drops the pairwise chances, which are not used
        return marginals(work, found.smoothed_probs, found.marginal_loglik)
    found = dynamax_hmm.hmm_filter(*model)
    return marginals(work, found.filtered_probs, found.marginal_loglik)


def hmmlearn_discrete(work, task):
    """By scaling, which is quicker than its default of logarithms. Only its kernel gives filtered chances."""
    joint, start, transition = work.joint
    peer = hmm.GaussianHMM(len(start), "diag", implementation="scaling")
    peer.startprob_, peer.transmat_ = start, transition
    peer.means_ = np.hstack([work.means[c][states] for c, states in enumerate(joint)])
    peer.covars_ = np.hstack([work.sds[c][states] ** 2 for c, states in enumerate(joint)])

    def run(readings):
        if task == "most likely path":
            return {"path": joint.T[peer.decode(readings)[1]]}
        if task == "smoothed":
            score, chances = peer.score_samples(readings)
        else:
            score, chances, _ = _hmmc.forward_scaling(start, transition, peer._compute_likelihood(readings))
        return marginals(work, chances, score)

    return run


def scanned(make):
    """A peer from one of `jax_filters`."""

    @jitted
    def peer(work, _, readings):
        start, update = make(work)
        figures = jax.lax.scan(update, start(jax.random.key(0)), readings)[1]
        modes = figures.shape[1] - 2 * work.states - 1
        chances, means, sds, scores = jnp.split(figures, np.cumsum([modes, work.states, work.states]), axis=1)
        found = {"means": means, "sds": sds, "log_likelihood": scores.sum()}
        return found | {"chances": chances} if modes else found

    return peer


_DISCRETE = {"hmmlearn": hmmlearn_discrete, "dynamax": dynamax_discrete}, ("filtered", "smoothed", "most likely path")
# The peers, and the tasks that they can do.
BY_KIND = {
    "kalman": ({"statsmodels": statsmodels_linear, "dynamax": dynamax_linear}, ("filtered", "smoothed")),
    "hmm": _DISCRETE,
    "coupled": _DISCRETE,
    "switching": ({"JAX": scanned(jax_filters.imm), "fused JAX": scanned(jax_filters.fused_imm)}, ("filtered",)),
    "unscented": ({"dynamax": dynamax_unscented}, ("filtered", "smoothed")),
    "particles": ({"JAX": scanned(jax_filters.bootstrap)}, ("filtered",)),
}
