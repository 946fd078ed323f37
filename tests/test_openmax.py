import math

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import weibull_min

from osrflow.data.episode_outputs import UNSEEN, EpisodeOutputs
from osrflow.data.outputs import Outputs
from osrflow.metrics.recognition import auroc
from osrflow.scores import counterfactual, openmax, openmax_bendale
from osrflow.scores.episodic import max_logit, max_softmax, min_softmax
from osrflow.scores.episodic import openmax as episodic_openmax
from osrflow.scores.weibull import Tail

SETTINGS = {"tail": 20}


def outputs(logits, labels=None):
    return Outputs(None, np.asarray(logits), labels, None, None)


def reference_cdf(distances):
    """SciPy's Weibull, with the likelihood maximised by a general search."""
    tail = np.sort(distances)[-20:]
    shifted = tail - tail[0] + 10_000

    def cost(point):
        return -weibull_min.logpdf(shifted, math.exp(point[0]), scale=10_000 + point[1]).sum()

    start = [math.log(10_000 / tail.std()), tail.mean() - tail[0]]
    log_shape, scale = minimize(
        cost, start, method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-12}
    ).x

    def cdf(distance):
        with np.errstate(over="ignore"):
            return weibull_min.cdf(
                distance - tail[0] + 10_000, math.exp(log_shape), scale=10_000 + scale
            )

    return cdf


def reference_bendale(logits, cdfs):
    alpha, revised = min(10, len(logits)), list(logits)
    for rank, label in enumerate(sorted(range(len(logits)), key=lambda k: -logits[k])[:alpha], 1):
        revised[label] *= 1 - cdfs[label] * (alpha + 1 - rank) / alpha
    return sum(logits) - sum(revised) - math.log(sum(map(math.exp, revised)))


@pytest.mark.parametrize("classes", [4, 12])
def test_openmax_equals_an_independent_calculation_alone_and_in_a_batch(classes):
    random = np.random.default_rng(0)
    labels = np.arange(100 * classes) % classes
    train = outputs(
        4 * np.eye(classes)[labels] + random.normal(0, 1.5, (len(labels), classes)), labels
    )
    queries = train.logits[:30] + random.normal(0, 1, (30, classes))
    models = []
    for label in range(classes):
        own = np.array(
            [row for row, k in zip(train.logits, labels, strict=True) if k == label == row.argmax()]
        )
        models.append((own.mean(0), reference_cdf([math.dist(row, own.mean(0)) for row in own])))
    cdfs = np.array([[cdf(math.dist(row, mean)) for mean, cdf in models] for row in queries])
    assert ((cdfs > 0.05) & (cdfs < 0.95)).sum() > 10
    expected = {
        openmax: -np.log(np.exp(queries * (1 - cdfs)).sum(axis=1)),
        openmax_bendale: list(map(reference_bendale, queries, cdfs)),
    }
    for module, values in expected.items():
        batch = module.score(outputs(queries), train, SETTINGS)
        np.testing.assert_allclose(batch, values, atol=1e-4)
        alone = [module.score(outputs(row[None]), train, SETTINGS)[0] for row in queries[:3]]
        np.testing.assert_allclose(alone, batch[:3], rtol=1e-12)


def test_few_shot_openmax_equals_an_independent_calculation():
    random = np.random.default_rng(0)

    def episodes(count):
        labels = np.tile(np.arange(3), (count, 4))
        distances = 8 - 5 * np.eye(3)[labels] + random.uniform(-3, 3, (count, 12, 3))
        return EpisodeOutputs(
            distances, labels, 8 - 7 * np.eye(3)[:, None] + random.uniform(size=(count, 3, 2, 3))
        )

    def from_mean(outputs, episode, query, way):
        return math.dist(
            -outputs.distances[episode, query], -outputs.support_distances[episode, way].mean(0)
        )

    val, test = episodes(10), episodes(2)
    cdf = reference_cdf(
        [
            from_mean(val, *at, way)
            for at, way in np.ndenumerate(val.labels)
            if val.distances[at].argmin() == way
        ]
    )
    r = np.median(
        [np.delete(val.distances[at], way).min() for at, way in np.ndenumerate(val.labels)]
    )
    for at, score in np.ndenumerate(episodic_openmax.score(test, val, SETTINGS)):
        activations = r - test.distances[at]
        cdfs = [cdf(from_mean(test, *at, way)) if activations[way] > 0 else 0 for way in range(3)]
        assert score == pytest.approx(reference_bendale(activations, cdfs), abs=1e-4)


@pytest.mark.parametrize("shots", [1, 5])
@pytest.mark.parametrize("spread", [0.02, 0.2])
@pytest.mark.parametrize("scale", [0.3, 1, 10])
def test_few_shot_openmax_tells_apart_the_classes_of_separable_episodes(shots, spread, scale):
    random, ways, dimensions = np.random.default_rng(0), 5, 16

    def episodes(count, unseen):
        centres = scale * random.normal(size=(count, ways + unseen, dimensions))

        def images(labels):
            return random.normal(centres[:, labels], scale * spread)

        support = images(np.arange(ways).repeat(shots))
        means = support.reshape(count, ways, shots, -1).mean(axis=2)

        def distances(features):
            return np.square(features[:, :, None] - means[:, None]).sum(axis=-1)

        labels = np.arange(ways + unseen).repeat(15)
        return EpisodeOutputs(
            distances(images(labels)),
            np.tile(np.where(labels < ways, labels, UNSEEN), (count, 1)),
            distances(support).reshape(count, ways, shots, ways),
        )

    val, test = episodes(50, unseen=0), episodes(20, unseen=5)
    scores = episodic_openmax.score(test, val, SETTINGS)
    assert np.mean([auroc(row[:75], row[75:]) for row in scores]) > 0.98


@pytest.mark.parametrize("distances", [[2.0], [2.0] * 30])
def test_a_tail_without_spread_is_a_step(distances):
    assert Tail.fit(np.array(distances), 20).cdf(np.array([0, 1.9, 2.1, 1e9])).tolist() == [
        0,
        0,
        1,
        1,
    ]


def test_the_counterfactual_score_ranks_as_neals_and_does_not_saturate():
    scores = counterfactual.score(outputs(np.log([[6, 3], [0.5, 0.5]])), None, {})
    assert np.expm1(scores) == pytest.approx([0.1 - 0.6, 0.5 - 0.25])
    assert np.diff(
        counterfactual.score(outputs([[101.0, 0], [100, 0]]), None, {})
    ) == pytest.approx([1])


def test_episode_scores_of_a_worked_example():
    test = EpisodeOutputs(np.log([[[1, 2, 4]]]) + 3, None, None)
    assert max_logit.score(test, None, {}).item() == pytest.approx(3)
    assert max_softmax.score(test, None, {}).item() == pytest.approx(math.log(0.75))
    assert min_softmax.score(test, None, {}).item() == pytest.approx(math.log(1 / 7))
