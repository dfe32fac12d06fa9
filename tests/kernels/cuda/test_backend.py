"""What only this back end can get wrong, on the shim and on a real card."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from evalcli.kernels.cuda.launches import TILE
from evalcli.kernels.cuda.programs import SPAN
from tests.kernels import test_confusion, test_nms, test_viterbi
from tests.kernels.cuda.batches import OPERATORS, batch, resident
from tests.kernels.cuda.test_card import agrees


@pytest.mark.parametrize("operator", OPERATORS)
def test_many_threads_at_once(backend, operator):
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda seed: agrees(backend, operator, batch(operator, seed)), range(8)))


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("view", [np.s_[..., 0], np.s_[1:]], ids=["strided", "unaligned"])
def test_views_of_device_arrays(backend, cupy, operator, view):
    first, *rest = args = batch(operator)
    wider = np.concatenate([first[:1], first]) if view == np.s_[1:] else np.stack([first, first], axis=-1)
    assert agrees(backend, operator, [cupy.asarray(wider)[view], *resident(cupy, rest)], args)


@pytest.mark.parametrize("classes", [63, 64, 150])
def test_masks_of_several_tiles_on_either_side_of_the_shared_table(backend, classes):
    rng = np.random.default_rng(0)
    masks = (test_confusion.blocky(rng, (2, TILE + 19), [*range(classes), 255], 9) for _ in "lp")
    test_confusion.check(backend, *(mask.astype(np.uint8) for mask in masks), classes)


@pytest.mark.parametrize(
    ("tags", "dtype"), [(512, "f4"), (513, "f4"), (769, "f4"), (769, "f8"), (1537, "f2")]
)
def test_tags_beyond_a_block_and_its_shared_memory(backend, tags, dtype):
    rng, lengths = np.random.default_rng(tags), [3, 1, 2, 0, 2, 1, 1, 1, 2, 1]
    emissions = rng.normal(size=(sum(lengths), tags)).astype(dtype)
    test_viterbi.check(backend, emissions, lengths, test_viterbi.random_crf(rng, tags))


@pytest.mark.parametrize(("tags", "count"), [(1, 600), (9, 130), (32, 70)])
def test_sequences_fill_several_blocks(backend, tags, count):
    rng = np.random.default_rng(tags)
    lengths = rng.integers(0, 6, count)
    emissions = rng.integers(3, size=(lengths.sum(), tags)).astype(np.float32)
    test_viterbi.check(
        backend, emissions, lengths, [part.round() for part in test_viterbi.random_crf(rng, tags)]
    )


@pytest.mark.parametrize(("dtype", "scale"), [("float32", 1e-42), ("float16", 1e-6)])
def test_subnormal_numbers_are_not_flushed(backend, dtype, scale):
    rng = np.random.default_rng(1)
    emissions = rng.normal(0, scale, (40, 5)).astype(dtype)
    test_viterbi.check(backend, emissions, [10] * 4, test_viterbi.random_crf(rng, 5, scale))
    test_nms.check(backend, (test_nms.clustered(rng, 50, 4) * scale).astype(dtype), emissions.ravel()[:50])


def test_transitions_too_large_for_float32_stay_finite(backend):
    crf = np.array([[0, 1e300], [-1e300, 0]]), np.zeros(2), np.zeros(2)
    assert agrees(backend, "viterbi", (np.zeros((2, 2), np.float32), np.array([0]), np.array([2]), *crf))


@pytest.mark.parametrize("scored", [True, False])
def test_images_of_several_spans_among_small_ones(backend, scored):
    rng = np.random.default_rng(2)
    sizes = [3, SPAN + 1, 0, 4 * SPAN + 5, SPAN, 2 * SPAN, SPAN - 1]
    boxes = np.vstack([test_nms.clustered(rng, size, 60) for size in sizes])
    scores = rng.integers(50, size=len(boxes)) if scored else None
    test_nms.check(backend, boxes, scores, rng.integers(2, size=len(boxes)), np.cumsum([0, *sizes]))


@pytest.mark.parametrize(
    ("operator", "position", "spoil"),
    [
        ("rank", 1, lambda labels: labels[1:]),
        ("confusion", 1, lambda masks: masks[:, 1:]),
        ("viterbi", 1, lambda starts: starts + 100),
        ("viterbi", 2, lambda lengths: -lengths),
        ("viterbi", 4, lambda start: start[1:]),
        ("nms", 1, lambda scores: scores[1:]),
        ("nms", 3, lambda offsets: offsets * 2),
    ],
)
def test_sizes_that_disagree_never_reach_a_kernel(backend, operator, position, spoil):
    args = list(batch(operator))
    args[position] = spoil(args[position])
    with pytest.raises(ValueError, match="The CUDA kernels expect"):
        getattr(backend, operator)(*args)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_negative_nan_among_low_scores_is_seen(backend, dtype):
    scores = np.zeros((1, 64), dtype)
    scores[0, 0], scores[0, 40] = 1, -np.nan
    assert backend.rank(scores, np.array([0]), "first").rank.tolist() == [-1]
