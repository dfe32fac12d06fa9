"""compare's p-values, against every way to swap the two models' answers under other tools' figures."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from seqeval.metrics import f1_score as entity_f1
from sklearn.metrics import f1_score, jaccard_score

import evalcli
from tests.tasks.detection import oracles
from tests.tasks.tag_oracles import encode, path_scores, random_spans, tag_names

TAGS = tag_names("bio", ["PER", "LOC"])


def brute_force(figure, a, b):
    """`a` and `b` list each sample's answer, and `figure` scores such a list."""
    differing = [row for row in range(len(a)) if not np.array_equal(a[row], b[row])]

    @cache
    def mixed(swaps):
        from_b = {row for row, swap in zip(differing, swaps, strict=True) if swap}
        return figure([b[row] if row in from_b else a[row] for row in range(len(a))])

    every = product((False, True), repeat=len(differing))
    sizes = np.array([abs(mixed(swaps) - mixed(tuple(not swap for swap in swaps))) for swaps in every])
    return np.mean(sizes >= sizes[0] - 1e-12)


def p_value(metric, *arguments, **settings):
    rows = evalcli.compare(*arguments, **{"resamples": 20} | settings).tables["differences"]
    return next(row["p_value"] for row in rows if row["metric"] == metric)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("extra", [("cat", "dog"), ("ant", "eel")], ids=["same names", "other names"])
def test_macro_f1(seed, extra):
    rng = np.random.default_rng(seed)
    labels = rng.choice(["bee", "cat", "dog"], 30).tolist()
    a, b = list(labels), list(labels)
    a[:2], b[2:7] = [extra[1]] * 2, rng.choice(["bee", extra[0]], 5).tolist()
    expected = brute_force(lambda rows: f1_score(labels, rows, average="macro"), a, b)
    assert p_value("macro_f1", "accuracy", a, b, labels) == pytest.approx(expected)


def test_random_swaps_approach_the_exact_test():
    """With two kinds of differing row, only the number swapped of each matters."""
    from scipy.stats import binom

    labels = np.repeat([0, 1, 0, 1], [14, 6, 30, 10])
    swaps = np.array(list(product(range(15), range(7))))

    def figure(wrong_zeros, wrong_ones):
        wrong = np.r_[np.arange(14) < wrong_zeros, np.arange(6) < wrong_ones, np.zeros(40, bool)]
        return f1_score(labels, labels ^ wrong, average="macro")

    sizes = np.array([abs(figure(14 - i, j) - figure(i, 6 - j)) for i, j in swaps])
    expected = binom.pmf(swaps, [14, 6], 0.5).prod(axis=1)[sizes >= sizes[0] - 1e-12].sum()
    rows = np.arange(len(labels))
    a, b = labels ^ ((rows >= 14) & (rows < 20)), labels ^ (rows < 14)
    assert p_value("macro_f1", "accuracy", a, b, labels, resamples=20_000) == pytest.approx(
        expected, abs=0.015
    )


def test_the_fewest_resamples_allowed_can_find_a_loss():
    labels = np.arange(200) % 2
    settings = {"fail_if_worse": True, "metric": "macro_f1", "confidence_level": 0.99, "resamples": 100}
    assert not evalcli.compare("accuracy", labels, labels ^ (np.arange(200) < 80), labels, **settings).passed


@pytest.mark.parametrize("seed", range(3))
def test_mean_iou(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=(9, 4, 5))
    a, b = (
        np.where(rng.random(labels.shape) < 0.3, rng.integers(4, size=labels.shape), labels) for _ in "ab"
    )
    b[6:] = a[6:]
    expected = brute_force(lambda rows: jaccard_score(labels.ravel(), np.ravel(rows), average="macro"), a, b)
    assert p_value("miou", "mean-iou", a, b, labels, num_classes=4) == pytest.approx(expected)


def sentences(rng, count=10):
    return [encode(random_spans(rng, 4, ["PER", "LOC"]), 4, "bio") for _ in range(count)]


@pytest.mark.parametrize("seed", range(3))
def test_span_f1(seed):
    rng = np.random.default_rng(seed)
    gold = sentences(rng)
    a, b = sentences(rng, 2) + gold[2:], gold[:2] + sentences(rng, 5) + gold[7:]
    expected = brute_force(lambda rows: entity_f1(gold, rows), a, b)
    assert p_value("f1", "span-f1", a, b, gold) == pytest.approx(expected)


def test_four_differing_sentences_are_not_significant():
    gold = [["B-PER", "O"]] * 40
    assert p_value("f1", "span-f1", gold, [["O", "O"]] * 4 + gold[4:], gold) == 2 / 2**4


def test_viterbi():
    rng = np.random.default_rng(0)
    gold, transitions = sentences(rng, 7), rng.normal(size=(5, 5))
    labels = np.array([[TAGS.index(tag) for tag in row] for row in gold])
    a, b = (2 * np.eye(5)[labels] + rng.normal(size=(7, 4, 5)) for _ in "ab")
    before = np.array([[tag[0] != "I" or old[2:] == tag[2:] for tag in TAGS] for old in TAGS])
    legal = np.where(before, transitions, -np.inf), np.where(before[0], 0, -np.inf), np.zeros(5)

    def best(emissions):
        paths, scores = path_scores(emissions, *legal)
        return [TAGS[tag] for tag in paths[scores.argmax()]]

    expected = brute_force(lambda rows: entity_f1(gold, rows), list(map(best, a)), list(map(best, b)))
    found = p_value("f1", "viterbi", a, b, labels, transitions=transitions, classes=TAGS, scheme="bio")
    assert found == pytest.approx(expected)


def detections(rng, objects, scores):
    """For each image, two tries at each of its objects."""
    return [
        [
            oracles.found((box + rng.normal(0, 4, 4)).tolist(), float(rng.choice(scores)), image)
            for box in [*boxes, *boxes]
        ]
        for image, boxes in enumerate(objects, 1)
    ]


@pytest.mark.parametrize(
    "scores", [np.linspace(0.1, 0.9, 999), [0.5, 0.9], [0.5]], ids=["apart", "tied", "equal"]
)
@pytest.mark.parametrize("thresholds", [None, [0.5], [0.1, 0.5, 0.9]], ids=["mean-ap", "nms", "sweep"])
def test_average_precision(scores, thresholds):
    rng = np.random.default_rng(0)
    objects = np.concatenate([rng.uniform(20, 200, (7, 2, 2)), rng.uniform(40, 60, (7, 2, 2))], axis=2)
    truth = oracles.data_set(*objects.tolist())
    for key, row in enumerate(truth["annotations"], 1):
        row |= {"id": key, "iscrowd": 0, "area": row["bbox"][2] * row["bbox"][3]}
    a, b = (detections(rng, objects, scores) for _ in "ab")
    b[5:] = a[5:]

    def figure(images):
        return oracles.pycocotools(truth, [row for image in images for row in image])[0]["ap"]

    def kept(images):
        """At the model's own best threshold."""
        tried = [[oracles.suppress(image, each) for image in images] for each in thresholds or ()]
        return max(tried, key=figure, default=images)

    expected = brute_force(figure, kept(a), kept(b))
    command, settings = ("nms", {"iou_threshold": thresholds}) if thresholds else ("mean-ap", {})
    results = ([row for image in model for row in image] for model in (a, b))
    assert p_value("ap", command, *results, truth, **settings) == pytest.approx(expected)
