"""torchvision's lists of dicts in Python: dense masks, and pairing by position."""

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from evalcli import InputError, mean_ap
from tests.tasks.detection.error_oracles import loaded
from tests.tasks.detection.oracles import HEIGHT, WIDTH, pycocotools, scenes

FORMS = {
    "flags": lambda masks: masks.astype(bool),
    "bytes": lambda masks: masks * 255,
    "probabilities": lambda masks: np.where(masks, 0.51, 0.5).astype(np.float32)[:, None],
}


def item(records, masks):
    boxes = np.reshape([each.get("bbox", [0] * 4) for each in records], (-1, 4))
    dense = np.reshape([coco_mask.decode(mask) for mask in masks], (-1, HEIGHT, WIDTH)).astype(np.uint8)
    return {"boxes": np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]), "masks": dense}


@pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
@pytest.mark.parametrize(("seed", "form"), [(0, "flags"), (1, "flags"), (2, "bytes"), (4, "probabilities")])
def test_dense_masks_score_as_pycocotools_does(seed, form):
    (truth, results), predictions, targets = scenes(seed, masks=True), [], []
    labels = loaded(truth)
    # Whole pixels, whose areas are the same from corners.
    results = [
        each | {"bbox": np.rint(each["bbox"]).tolist()} if "bbox" in each else each for each in results
    ]
    for key in sorted(image["id"] for image in truth["images"]):
        own = [each for each in results if each["image_id"] == key]
        predictions.append(item(own, [each["segmentation"] for each in own]))
        predictions[-1] |= {
            name: np.array([each[old] for each in own])
            for name, old in (("labels", "category_id"), ("scores", "score"))
        }
        predictions[-1]["masks"] = FORMS[form](predictions[-1]["masks"])
        if seed % 2:
            del predictions[-1]["boxes"]
        own = labels.imgToAnns[key]
        targets.append(item(own, map(labels.annToRLE, own)) | {"image_id": np.array([key])})
        targets[-1] |= {
            name: np.array([each[old] for each in own])
            for name, old in (("class_labels", "category_id"), ("area", "area"), ("iscrowd", "iscrowd"))
        }
    for iou_type in ("segm", "bbox")[: 2 - seed % 2]:
        result = mean_ap(predictions, targets, iou_type=iou_type, strict=True)
        assert result.metrics == pytest.approx(pycocotools(truth, results, iou_type)[0], abs=1e-12)


def lists(count, found_ids=None, true_ids=None):
    """Each image's object lies elsewhere, so only the right pairing finds them all."""
    boxes = [{"boxes": [[20 * at, 0, 20 * at + 10, 10]], "labels": [1]} for at in range(count)]
    found = [
        each | {"scores": [0.5]} | ({"image_id": found_ids[at]} if found_ids else {})
        for at, each in enumerate(boxes)
    ]
    return found, [each | ({"image_id": true_ids[at]} if true_ids else {}) for at, each in enumerate(boxes)]


@pytest.mark.parametrize(
    ("found_ids", "true_ids"),
    [
        (None, None),
        (None, [2, 0, 7]),
        (None, ["c", "a", "b"]),
        ([7, 9, 8], None),
        ([1, 2, 3], None),
        ([0, 1, 2], None),
    ],
)
def test_parallel_lists_are_paired_by_position(found_ids, true_ids):
    result = mean_ap(*lists(3, found_ids, true_ids), strict=True)
    assert (result.metrics["ap"], result.warnings) == (1, [])


def test_ids_on_both_sides_pair_them():
    found, truth = lists(3, [5, 6, 7], [5, 6, 7])
    assert mean_ap(found[::-1], truth, strict=True).metrics["ap"] == 1


def test_ids_that_are_positions_in_another_order_are_doubted():
    found, truth = lists(3, [0, 1, 2])
    result = mean_ap(found[::-1], truth)
    assert (result.metrics["ap"], [doubt.name for doubt in result.doubts]) == (1, ["row-order"])


def test_labels_ids_that_could_be_positions_are_doubted():
    result = mean_ap(*lists(3, None, [2, 0, 1]))
    assert (result.metrics["ap"], [doubt.remedy for doubt in result.doubts]) == (
        1,
        ["--labels-column image=none"],
    )
    assert (
        mean_ap(*lists(3, None, [2, 0, 1]), labels_column={"image": "none"}, strict=True).metrics["ap"] == 1
    )


@pytest.mark.parametrize("boxes", [True, False])
def test_no_masks_at_all_and_masks_in_a_list(boxes):
    def image(count):
        own = {"masks": np.ones((count, 4, 5), bool), "labels": np.ones(count, int), "scores": np.ones(count)}
        return own | ({"boxes": np.tile([0, 0, 5, 4], (count, 1))} if boxes else {})

    assert mean_ap([image(0)] * 2, [image(1)] * 2, iou_type="segm").metrics["ap"] == 0
    assert mean_ap([image(1)] * 2, [image(0)] * 2, iou_type="segm").metrics["ap"] is None
    listed = image(1) | {"masks": [np.ones((4, 5), bool)]}
    assert mean_ap([listed], [image(1)], iou_type="segm").metrics["ap"] == 1


def test_lists_of_arrays_with_empty_images():
    found, truth = (
        [np.zeros((0, 6)), np.array([[0, 0, 9, 9, 0.5, 1]])],
        [np.zeros((0, 5)), np.array([[0, 0, 9, 9, 1]])],
    )
    assert mean_ap(found, truth, strict=True).metrics["ap"] == 1


def test_unequal_lists_are_refused():
    with pytest.raises(InputError, match="detections list 3 images and the labels 2"):
        mean_ap(lists(3)[0], lists(2)[1])


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        (np.full((1, 4, 4), -3.0), r"detections\[0\]\['masks'\], mask 0 has values from -3.0 .*logits"),
        (np.full((1, 4, 4), np.nan), "mask 0 has values from nan"),
        (np.ones((1, 2, 4, 4), bool), r"of shape \(1, 2, 4, 4\)"),
        (np.ones((2, 4, 4), bool), "'masks' has 2 entries; expected one for each of 1 boxes|has 1 entries"),
        (np.ones((1, 4, 5), bool), r"height and width are \[4, 5\]"),
    ],
)
def test_bad_masks(masks, message):
    found, truth = lists(1)
    with pytest.raises(InputError, match=message):
        mean_ap(
            [found[0] | {"masks": masks}], [truth[0] | {"masks": np.ones((1, 4, 4), bool)}], iou_type="segm"
        )
