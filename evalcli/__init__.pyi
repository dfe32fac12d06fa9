# Written from the settings by `python -m tests.api.stub`, so that editors and type checkers see each keyword.
# ruff: noqa: E501
# fmt: off
from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

from evalcli.api.metrics import Metric
from evalcli.errors import EvalError, InputError, ResourceError
from evalcli.result import Result
from evalcli.version import __version__

__all__ = [
    "Accuracy", "EvalError", "InputError", "MeanAP", "MeanIoU", "Panoptic", "ResourceError", "Result",
    "SpanF1", "__version__", "accuracy", "compare", "mean_ap", "mean_iou", "merge", "nms", "panoptic",
    "span_f1", "viterbi",
]

class Accuracy(Metric):
    """`evalcli.accuracy`, a batch at a time."""

    def __init__(
        self, *, top_k: int | Collection[int] | str | None = None,
        ties: Literal["first", "last", "optimistic", "pessimistic"] = "first", ranked: bool | None = None,
        decision_threshold: float | Collection[float] | str | Mapping[Any, float] | Sequence[str] | None = None,
        positive_class: str | int | None = None, auc: bool = False, at_precision: float | None = None,
        at_recall: float | None = None, at_specificity: float | None = None, multi_label: bool = False,
        ignore_index: int | None = -100, calibration: bool = False, bins: int = 15,
        score_type: Literal["auto", "probabilities", "logits"] = "auto",
        on_invalid: Literal["error", "skip"] = "error", on_duplicate: Literal["error", "first"] = "error",
        classes: Any = None, column: Mapping[Any, str] | Sequence[str] | str = {},
        labels_column: Mapping[Any, str] | Sequence[str] | str = {},
        read: Mapping[Any, str] | Sequence[str] | str = {}, strict: bool = False,
        accept: int | str | Collection[int | str] = (), min: Mapping[Any, float] | Sequence[str] | str = {},
        max: Mapping[Any, float] | Sequence[str] | str = {},
        max_drop: Mapping[Any, float] | Sequence[str] | str = {}, baseline: Any = None,
        confidence_interval: bool = False, confidence_level: float = 0.95, resamples: int = 1000, seed: int = 0,
        by: int | str | Collection[int | str] = (), by_table: Any = None, json: str | PathLike[str] | None = None,
        markdown: str | PathLike[str] | None = None, junit: str | PathLike[str] | None = None,
        csv: str | PathLike[str] | None = None, html: str | PathLike[str] | None = None,
        all_classes: bool = False, quiet: bool = False, device: str = "cpu", workers: int | None = None,
        batch_size: int | None = None, save_state: str | PathLike[str] | None = None,
    ) -> None:
        ...

    def update(  # type: ignore[override]
        self, predictions: Any, labels: Any = None, *, weights: Any = None, lengths: Any = None,
    ) -> None:
        """Add a batch, in any form that the function takes in memory. A refused one changes nothing."""

class MeanAP(Metric):
    """`evalcli.mean_ap`, a batch of whole images at a time."""

    def __init__(
        self, *, score_threshold: float | None = None, classes: Any = None,
        column: Mapping[Any, str] | Sequence[str] | str = {},
        labels_column: Mapping[Any, str] | Sequence[str] | str = {},
        read: Mapping[Any, str] | Sequence[str] | str = {},
        box_format: Literal["xyxy", "xywh", "cxcywh", "yxyx", "xxyy"] | None = None,
        score_position: Literal["first", "last"] | None = None, class_offset: int | None = None,
        on_invalid: Literal["error", "skip"] = "error",
        label_box_format: Literal["xyxy", "xywh", "cxcywh", "yxyx", "xxyy"] | None = None,
        label_classes: Any = None, normalized: Literal["detections", "labels", "both"] | None = None,
        image_sizes: Any = None, iou_type: Literal["bbox", "segm", "keypoints", "rotated"] | None = None,
        oks_sigmas: float | Collection[float] | str | None = None,
        angle_unit: Literal["degrees", "radians"] | None = None, counterclockwise: bool = False,
        protocol: Literal["coco", "voc", "voc07", "dota", "lvis"] = "coco",
        match_iou: float | Collection[float] | str | None = None,
        recall_at: int | Collection[int] | str | None = None, at_precision: float | None = None,
        at_recall: float | None = None, errors: bool = False, strict: bool = False,
        accept: int | str | Collection[int | str] = (), min: Mapping[Any, float] | Sequence[str] | str = {},
        max: Mapping[Any, float] | Sequence[str] | str = {},
        max_drop: Mapping[Any, float] | Sequence[str] | str = {}, baseline: Any = None,
        confidence_interval: bool = False, confidence_level: float = 0.95, resamples: int = 1000, seed: int = 0,
        by: int | str | Collection[int | str] = (), by_table: Any = None, json: str | PathLike[str] | None = None,
        markdown: str | PathLike[str] | None = None, junit: str | PathLike[str] | None = None,
        csv: str | PathLike[str] | None = None, html: str | PathLike[str] | None = None,
        all_classes: bool = False, quiet: bool = False, device: str = "cpu", workers: int | None = None,
        batch_size: int | None = None, save_state: str | PathLike[str] | None = None,
    ) -> None:
        ...

    def update(  # type: ignore[override]
        self, predictions: Any, labels: Any = None, *, scores: Any = None, class_ids: Any = None,
        lengths: Any = None, label_lengths: Any = None,
    ) -> None:
        """Add a batch, in any form that the function takes in memory. A refused one changes nothing."""

class MeanIoU(Metric):
    """`evalcli.mean_iou`, a batch at a time."""

    def __init__(
        self, *, num_classes: int | None = None,
        preset: Literal["voc", "cityscapes", "ade20k", "binary"] | None = None,
        ignore_index: Literal["auto"] | int | None = "auto",
        label_map: Mapping[Any, int] | Sequence[str] | str = {},
        prediction_map: Mapping[Any, int] | Sequence[str] | str = {}, reduce_zero_label: bool = False,
        prediction_ids: Literal["auto", "dataset", "train"] = "auto",
        label_ids: Literal["auto", "dataset", "train"] = "auto", palette: Any = None,
        class_axis: Literal["auto", "first", "last", "none"] = "auto",
        score_type: Literal["auto", "masks", "probabilities", "logits"] = "auto",
        decision_threshold: float | None = None, volumes: bool = False,
        region: Mapping[Any, str | int | Collection[int]] | Sequence[str] | str = {}, surface: bool = False,
        surface_tolerance: float | None = None, spacing: float | Collection[float] | str = (),
        boundary: bool = False, check_affines: bool = True, on_duplicate: Literal["error", "first"] = "error",
        classes: Any = None, column: Mapping[Any, str] | Sequence[str] | str = {},
        labels_column: Mapping[Any, str] | Sequence[str] | str = {},
        read: Mapping[Any, str] | Sequence[str] | str = {}, strict: bool = False,
        accept: int | str | Collection[int | str] = (), min: Mapping[Any, float] | Sequence[str] | str = {},
        max: Mapping[Any, float] | Sequence[str] | str = {},
        max_drop: Mapping[Any, float] | Sequence[str] | str = {}, baseline: Any = None,
        confidence_interval: bool = False, confidence_level: float = 0.95, resamples: int = 1000, seed: int = 0,
        by: int | str | Collection[int | str] = (), by_table: Any = None, json: str | PathLike[str] | None = None,
        markdown: str | PathLike[str] | None = None, junit: str | PathLike[str] | None = None,
        csv: str | PathLike[str] | None = None, html: str | PathLike[str] | None = None,
        all_classes: bool = False, quiet: bool = False, device: str = "cpu", workers: int | None = None,
        batch_size: int | None = None, save_state: str | PathLike[str] | None = None,
    ) -> None:
        ...

    def update(  # type: ignore[override]
        self, predictions: Any, labels: Any = None,
    ) -> None:
        """Add a batch, in any form that the function takes in memory. A refused one changes nothing."""

class Panoptic(Metric):
    """`evalcli.panoptic`, a batch at a time."""

    def __init__(
        self, *, prediction_folder: str | PathLike[str] | None = None,
        label_folder: str | PathLike[str] | None = None, things: int | str | Collection[int | str] | None = None,
        stuff: int | str | Collection[int | str] | None = None, void: int | str | Collection[int | str] = (),
        prediction_map: Mapping[Any, int] | Sequence[str] | str = {},
        merge_stuff: Literal["auto", "both", "predictions", "labels", "none"] = "auto",
        crowd_instance: int | None = None, spatial_axes: int | None = None,
        areas: Literal["auto", "json", "pixels"] = "auto", on_mismatch: Literal["error", "allow"] = "error",
        on_duplicate: Literal["error", "first"] = "error", classes: Any = None,
        column: Mapping[Any, str] | Sequence[str] | str = {},
        labels_column: Mapping[Any, str] | Sequence[str] | str = {},
        read: Mapping[Any, str] | Sequence[str] | str = {}, strict: bool = False,
        accept: int | str | Collection[int | str] = (), min: Mapping[Any, float] | Sequence[str] | str = {},
        max: Mapping[Any, float] | Sequence[str] | str = {},
        max_drop: Mapping[Any, float] | Sequence[str] | str = {}, baseline: Any = None,
        confidence_interval: bool = False, confidence_level: float = 0.95, resamples: int = 1000, seed: int = 0,
        by: int | str | Collection[int | str] = (), by_table: Any = None, json: str | PathLike[str] | None = None,
        markdown: str | PathLike[str] | None = None, junit: str | PathLike[str] | None = None,
        csv: str | PathLike[str] | None = None, html: str | PathLike[str] | None = None,
        all_classes: bool = False, quiet: bool = False, device: str = "cpu", workers: int | None = None,
        batch_size: int | None = None, save_state: str | PathLike[str] | None = None,
    ) -> None:
        ...

    def update(  # type: ignore[override]
        self, predictions: Any, labels: Any = None,
    ) -> None:
        """Add a batch, in any form that the function takes in memory. A refused one changes nothing."""

class SpanF1(Metric):
    """`evalcli.span_f1`, a batch at a time."""

    def __init__(
        self, *, match: Literal["offsets", "text"] | None = None, partial: bool = False,
        tag_map: Mapping[Any, str] | Sequence[str] | str = {},
        offset_unit: Literal["chars", "utf16", "bytes"] | None = None,
        label_offset_unit: Literal["chars", "utf16", "bytes"] | None = None,
        ends: Literal["exclusive", "inclusive"] | None = None,
        label_ends: Literal["exclusive", "inclusive"] | None = None, trim_spans: bool | None = None,
        scheme: Literal["io", "iob1", "bio", "iob2", "ioe1", "ioe2", "bioes", "iobes", "bilou", "bmes"] | None = None,
        ignore_index: int | None = -100, on_duplicate: Literal["error", "first"] = "error", classes: Any = None,
        column: Mapping[Any, str] | Sequence[str] | str = {},
        labels_column: Mapping[Any, str] | Sequence[str] | str = {},
        read: Mapping[Any, str] | Sequence[str] | str = {}, strict: bool = False,
        accept: int | str | Collection[int | str] = (), min: Mapping[Any, float] | Sequence[str] | str = {},
        max: Mapping[Any, float] | Sequence[str] | str = {},
        max_drop: Mapping[Any, float] | Sequence[str] | str = {}, baseline: Any = None,
        confidence_interval: bool = False, confidence_level: float = 0.95, resamples: int = 1000, seed: int = 0,
        by: int | str | Collection[int | str] = (), by_table: Any = None, json: str | PathLike[str] | None = None,
        markdown: str | PathLike[str] | None = None, junit: str | PathLike[str] | None = None,
        csv: str | PathLike[str] | None = None, html: str | PathLike[str] | None = None,
        all_classes: bool = False, quiet: bool = False, device: str = "cpu", workers: int | None = None,
        batch_size: int | None = None, save_state: str | PathLike[str] | None = None,
    ) -> None:
        ...

    def update(  # type: ignore[override]
        self, predictions: Any, labels: Any = None, *, lengths: Any = None, token_mask: Any = None,
    ) -> None:
        """Add a batch, in any form that the function takes in memory. A refused one changes nothing."""

def accuracy(
    predictions: Any, labels: Any = None, *, top_k: int | Collection[int] | str | None = None,
    ties: Literal["first", "last", "optimistic", "pessimistic"] = "first", ranked: bool | None = None,
    decision_threshold: float | Collection[float] | str | Mapping[Any, float] | Sequence[str] | None = None,
    positive_class: str | int | None = None, auc: bool = False, at_precision: float | None = None,
    at_recall: float | None = None, at_specificity: float | None = None, multi_label: bool = False,
    weights: Any = None, lengths: Any = None, ignore_index: int | None = -100, calibration: bool = False,
    bins: int = 15, score_type: Literal["auto", "probabilities", "logits"] = "auto",
    on_invalid: Literal["error", "skip"] = "error", on_duplicate: Literal["error", "first"] = "error",
    output: str | PathLike[str] | None = None, classes: Any = None, ids: Any = None,
    column: Mapping[Any, str] | Sequence[str] | str = {},
    labels_column: Mapping[Any, str] | Sequence[str] | str = {},
    read: Mapping[Any, str] | Sequence[str] | str = {}, strict: bool = False,
    accept: int | str | Collection[int | str] = (), min: Mapping[Any, float] | Sequence[str] | str = {},
    max: Mapping[Any, float] | Sequence[str] | str = {},
    max_drop: Mapping[Any, float] | Sequence[str] | str = {}, baseline: Any = None,
    confidence_interval: bool = False, confidence_level: float = 0.95, resamples: int = 1000, seed: int = 0,
    by: int | str | Collection[int | str] = (), by_table: Any = None, json: str | PathLike[str] | None = None,
    markdown: str | PathLike[str] | None = None, junit: str | PathLike[str] | None = None,
    csv: str | PathLike[str] | None = None, html: str | PathLike[str] | None = None,
    all_classes: bool = False, quiet: bool = False, device: str = "cpu", workers: int | None = None,
    batch_size: int | None = None, save_state: str | PathLike[str] | None = None, shard: str | None = None,
    scheduler: str | None = None, checkpoint: str | PathLike[str] | None = None,
) -> Result:
    """Top-k accuracy, precision, recall and F1 from scores, ranked classes or predicted classes."""

def compare(
    command: str, a: Any, b: Any, labels: Any = None, *, shared_ids: bool = False,
    fail_if_worse: bool = False, metric: int | str | Collection[int | str] = (),
    output: str | PathLike[str] | None = None, confidence_level: float = 0.95, resamples: int = 1000,
    seed: int = 0, by: int | str | Collection[int | str] = (), by_table: Any = None,
    top_k: int | Collection[int] | str | None = None,
    ties: Literal["first", "last", "optimistic", "pessimistic"] = "first", ranked: bool | None = None,
    decision_threshold: float | Collection[float] | str | Mapping[Any, float] | Sequence[str] | None = None,
    positive_class: str | int | None = None, auc: bool = False, at_precision: float | None = None,
    at_recall: float | None = None, at_specificity: float | None = None, multi_label: bool = False,
    weights: Any = None, lengths: Any = None, ignore_index: Literal["auto"] | int | None = ...,
    calibration: bool = False, bins: int = 15,
    score_type: Literal["auto", "probabilities", "logits", "masks"] = "auto",
    on_invalid: Literal["error", "skip"] = "error", on_duplicate: Literal["error", "first"] = "error",
    classes: Any = None, ids: Any = None, column: Mapping[Any, str] | Sequence[str] | str = {},
    labels_column: Mapping[Any, str] | Sequence[str] | str = {},
    read: Mapping[Any, str] | Sequence[str] | str = {}, strict: bool = False,
    accept: int | str | Collection[int | str] = (), min: Mapping[Any, float] | Sequence[str] | str = {},
    max: Mapping[Any, float] | Sequence[str] | str = {},
    max_drop: Mapping[Any, float] | Sequence[str] | str = {}, baseline: Any = None,
    json: str | PathLike[str] | None = None, markdown: str | PathLike[str] | None = None,
    junit: str | PathLike[str] | None = None, csv: str | PathLike[str] | None = None,
    html: str | PathLike[str] | None = None, all_classes: bool = False, quiet: bool = False,
    device: str = "cpu", workers: int | None = None, batch_size: int | None = None,
    num_classes: int | None = None, preset: Literal["voc", "cityscapes", "ade20k", "binary"] | None = None,
    label_map: Mapping[Any, int] | Sequence[str] | str = {},
    prediction_map: Mapping[Any, int] | Sequence[str] | str = {}, reduce_zero_label: bool = False,
    prediction_ids: Literal["auto", "dataset", "train"] = "auto",
    label_ids: Literal["auto", "dataset", "train"] = "auto", palette: Any = None,
    class_axis: Literal["auto", "first", "last", "none"] = "auto", volumes: bool = False,
    region: Mapping[Any, str | int | Collection[int]] | Sequence[str] | str = {}, surface: bool = False,
    surface_tolerance: float | None = None, spacing: float | Collection[float] | str = (),
    boundary: bool = False, check_affines: bool = True, images: str | PathLike[str] | None = None,
    label_folder: str | PathLike[str] | None = None, things: int | str | Collection[int | str] | None = None,
    stuff: int | str | Collection[int | str] | None = None, void: int | str | Collection[int | str] = (),
    merge_stuff: Literal["auto", "both", "predictions", "labels", "none"] = "auto",
    crowd_instance: int | None = None, spatial_axes: int | None = None,
    areas: Literal["auto", "json", "pixels"] = "auto", on_mismatch: Literal["error", "allow"] = "error",
    transitions: Any = None, transitions_layout: Literal["from-to", "to-from"] = "from-to",
    start_transitions: Any = None, end_transitions: Any = None, include_bos_eos_tag: bool = False,
    scheme: Literal["io", "iob1", "bio", "iob2", "ioe1", "ioe2", "bioes", "iobes", "bilou", "bmes"] | None = None,
    token_mask: Any = None, marginals: bool = False, n_best: int | None = None,
    iou_threshold: float | Collection[float] | str | None = None,
    method: Literal["hard", "soft-linear", "soft-gaussian", "wbf"] = "hard",
    model_weights: float | Collection[float] | str | None = None,
    for_models: Mapping[Any, str] | Sequence[str] | str = {}, sigma: float = 0.5,
    class_agnostic: bool = False, score_threshold: float | None = None, max_detections: int | None = None,
    scores: Any = None, class_ids: Any = None,
    box_format: Literal["xyxy", "xywh", "cxcywh", "yxyx", "xxyy"] | None = None,
    score_position: Literal["first", "last"] | None = None, class_offset: int | None = None,
    split: str | int | None = None,
    label_box_format: Literal["xyxy", "xywh", "cxcywh", "yxyx", "xxyy"] | None = None,
    label_classes: Any = None, label_lengths: Any = None,
    normalized: Literal["detections", "labels", "both"] | None = None, image_sizes: Any = None,
    iou_type: Literal["bbox", "segm", "keypoints", "rotated"] | None = None,
    oks_sigmas: float | Collection[float] | str | None = None,
    angle_unit: Literal["degrees", "radians"] | None = None, counterclockwise: bool = False,
    protocol: Literal["coco", "voc", "voc07", "dota", "lvis"] = "coco",
    match_iou: float | Collection[float] | str | None = None,
    recall_at: int | Collection[int] | str | None = None, errors: bool = False,
    match: Literal["offsets", "text"] | None = None, partial: bool = False,
    tag_map: Mapping[Any, str] | Sequence[str] | str = {},
    offset_unit: Literal["chars", "utf16", "bytes"] | None = None,
    label_offset_unit: Literal["chars", "utf16", "bytes"] | None = None,
    ends: Literal["exclusive", "inclusive"] | None = None,
    label_ends: Literal["exclusive", "inclusive"] | None = None, trim_spans: bool | None = None,
) -> Result:
    """Model B's metrics minus model A's on the same samples, with paired intervals and p-values.

    `b` can be a list of models, which are then ranked, and each tested against `a`."""

def mean_ap(
    detections: Any, labels: Any, *, score_threshold: float | None = None,
    output: str | PathLike[str] | None = None, classes: Any = None, ids: Any = None,
    column: Mapping[Any, str] | Sequence[str] | str = {},
    labels_column: Mapping[Any, str] | Sequence[str] | str = {},
    read: Mapping[Any, str] | Sequence[str] | str = {}, scores: Any = None, class_ids: Any = None,
    lengths: Any = None, box_format: Literal["xyxy", "xywh", "cxcywh", "yxyx", "xxyy"] | None = None,
    score_position: Literal["first", "last"] | None = None, class_offset: int | None = None,
    on_invalid: Literal["error", "skip"] = "error", split: str | int | None = None,
    label_box_format: Literal["xyxy", "xywh", "cxcywh", "yxyx", "xxyy"] | None = None,
    label_classes: Any = None, label_lengths: Any = None,
    normalized: Literal["detections", "labels", "both"] | None = None, image_sizes: Any = None,
    iou_type: Literal["bbox", "segm", "keypoints", "rotated"] | None = None,
    oks_sigmas: float | Collection[float] | str | None = None,
    angle_unit: Literal["degrees", "radians"] | None = None, counterclockwise: bool = False,
    protocol: Literal["coco", "voc", "voc07", "dota", "lvis"] = "coco",
    match_iou: float | Collection[float] | str | None = None,
    recall_at: int | Collection[int] | str | None = None, at_precision: float | None = None,
    at_recall: float | None = None, errors: bool = False, images: str | PathLike[str] | None = None,
    strict: bool = False, accept: int | str | Collection[int | str] = (),
    min: Mapping[Any, float] | Sequence[str] | str = {}, max: Mapping[Any, float] | Sequence[str] | str = {},
    max_drop: Mapping[Any, float] | Sequence[str] | str = {}, baseline: Any = None,
    confidence_interval: bool = False, confidence_level: float = 0.95, resamples: int = 1000, seed: int = 0,
    by: int | str | Collection[int | str] = (), by_table: Any = None, json: str | PathLike[str] | None = None,
    markdown: str | PathLike[str] | None = None, junit: str | PathLike[str] | None = None,
    csv: str | PathLike[str] | None = None, html: str | PathLike[str] | None = None,
    all_classes: bool = False, quiet: bool = False, device: str = "cpu", workers: int | None = None,
    batch_size: int | None = None, save_state: str | PathLike[str] | None = None, shard: str | None = None,
    scheduler: str | None = None, checkpoint: str | PathLike[str] | None = None,
) -> Result:
    """Average precision of boxes, masks, keypoints or rotated boxes."""

def mean_iou(
    predictions: Any, labels: Any = None, *, num_classes: int | None = None,
    preset: Literal["voc", "cityscapes", "ade20k", "binary"] | None = None,
    ignore_index: Literal["auto"] | int | None = "auto",
    label_map: Mapping[Any, int] | Sequence[str] | str = {},
    prediction_map: Mapping[Any, int] | Sequence[str] | str = {}, reduce_zero_label: bool = False,
    prediction_ids: Literal["auto", "dataset", "train"] = "auto",
    label_ids: Literal["auto", "dataset", "train"] = "auto", palette: Any = None,
    class_axis: Literal["auto", "first", "last", "none"] = "auto",
    score_type: Literal["auto", "masks", "probabilities", "logits"] = "auto",
    decision_threshold: float | None = None, volumes: bool = False,
    region: Mapping[Any, str | int | Collection[int]] | Sequence[str] | str = {}, surface: bool = False,
    surface_tolerance: float | None = None, spacing: float | Collection[float] | str = (),
    boundary: bool = False, check_affines: bool = True, images: str | PathLike[str] | None = None,
    on_duplicate: Literal["error", "first"] = "error", output: str | PathLike[str] | None = None,
    classes: Any = None, ids: Any = None, column: Mapping[Any, str] | Sequence[str] | str = {},
    labels_column: Mapping[Any, str] | Sequence[str] | str = {},
    read: Mapping[Any, str] | Sequence[str] | str = {}, strict: bool = False,
    accept: int | str | Collection[int | str] = (), min: Mapping[Any, float] | Sequence[str] | str = {},
    max: Mapping[Any, float] | Sequence[str] | str = {},
    max_drop: Mapping[Any, float] | Sequence[str] | str = {}, baseline: Any = None,
    confidence_interval: bool = False, confidence_level: float = 0.95, resamples: int = 1000, seed: int = 0,
    by: int | str | Collection[int | str] = (), by_table: Any = None, json: str | PathLike[str] | None = None,
    markdown: str | PathLike[str] | None = None, junit: str | PathLike[str] | None = None,
    csv: str | PathLike[str] | None = None, html: str | PathLike[str] | None = None,
    all_classes: bool = False, quiet: bool = False, device: str = "cpu", workers: int | None = None,
    batch_size: int | None = None, save_state: str | PathLike[str] | None = None, shard: str | None = None,
    scheduler: str | None = None, checkpoint: str | PathLike[str] | None = None,
) -> Result:
    """Intersection over union of segmentation masks, counted over the whole data set."""

def merge(
    *states: Any, save_state: str | PathLike[str] | None = None, confidence_interval: bool = False,
    strict: bool = False, accept: int | str | Collection[int | str] = (),
    min: Mapping[Any, float] | Sequence[str] | str = {}, max: Mapping[Any, float] | Sequence[str] | str = {},
    max_drop: Mapping[Any, float] | Sequence[str] | str = {}, baseline: Any = None,
    json: str | PathLike[str] | None = None, markdown: str | PathLike[str] | None = None,
    junit: str | PathLike[str] | None = None, csv: str | PathLike[str] | None = None,
    html: str | PathLike[str] | None = None, all_classes: bool = False, quiet: bool = False,
) -> Result:
    """The result of all the samples behind some files saved with `save_state`."""

def nms(
    detections: Any, scores: Any = None, *, labels: Any = None,
    iou_threshold: float | Collection[float] | str | None = None,
    method: Literal["hard", "soft-linear", "soft-gaussian", "wbf"] = "hard",
    model_weights: float | Collection[float] | str | None = None,
    for_models: Mapping[Any, str] | Sequence[str] | str = {}, sigma: float = 0.5,
    class_agnostic: bool = False, score_threshold: float | None = None, max_detections: int | None = None,
    output: str | PathLike[str] | None = None, classes: Any = None, ids: Any = None,
    column: Mapping[Any, str] | Sequence[str] | str = {},
    labels_column: Mapping[Any, str] | Sequence[str] | str = {},
    read: Mapping[Any, str] | Sequence[str] | str = {}, class_ids: Any = None, lengths: Any = None,
    box_format: Literal["xyxy", "xywh", "cxcywh", "yxyx", "xxyy"] | None = None,
    score_position: Literal["first", "last"] | None = None, class_offset: int | None = None,
    on_invalid: Literal["error", "skip"] = "error", split: str | int | None = None,
    label_box_format: Literal["xyxy", "xywh", "cxcywh", "yxyx", "xxyy"] | None = None,
    label_classes: Any = None, label_lengths: Any = None,
    normalized: Literal["detections", "labels", "both"] | None = None, image_sizes: Any = None,
    iou_type: Literal["bbox", "segm", "keypoints", "rotated"] | None = None,
    oks_sigmas: float | Collection[float] | str | None = None,
    angle_unit: Literal["degrees", "radians"] | None = None, counterclockwise: bool = False,
    protocol: Literal["coco", "voc", "voc07", "dota", "lvis"] = "coco",
    match_iou: float | Collection[float] | str | None = None,
    recall_at: int | Collection[int] | str | None = None, at_precision: float | None = None,
    at_recall: float | None = None, errors: bool = False, images: str | PathLike[str] | None = None,
    strict: bool = False, accept: int | str | Collection[int | str] = (),
    min: Mapping[Any, float] | Sequence[str] | str = {}, max: Mapping[Any, float] | Sequence[str] | str = {},
    max_drop: Mapping[Any, float] | Sequence[str] | str = {}, baseline: Any = None,
    confidence_interval: bool = False, confidence_level: float = 0.95, resamples: int = 1000, seed: int = 0,
    by: int | str | Collection[int | str] = (), by_table: Any = None, json: str | PathLike[str] | None = None,
    markdown: str | PathLike[str] | None = None, junit: str | PathLike[str] | None = None,
    csv: str | PathLike[str] | None = None, html: str | PathLike[str] | None = None,
    all_classes: bool = False, quiet: bool = False, device: str = "cpu", workers: int | None = None,
    batch_size: int | None = None, save_state: str | PathLike[str] | None = None, shard: str | None = None,
    scheduler: str | None = None, checkpoint: str | PathLike[str] | None = None,
) -> Result:
    """Suppression or fusion of boxes within each image and class. A list of paths is an ensemble."""

def panoptic(
    predictions: Any, labels: Any = None, *, prediction_folder: str | PathLike[str] | None = None,
    label_folder: str | PathLike[str] | None = None, things: int | str | Collection[int | str] | None = None,
    stuff: int | str | Collection[int | str] | None = None, void: int | str | Collection[int | str] = (),
    prediction_map: Mapping[Any, int] | Sequence[str] | str = {},
    merge_stuff: Literal["auto", "both", "predictions", "labels", "none"] = "auto",
    crowd_instance: int | None = None, spatial_axes: int | None = None,
    areas: Literal["auto", "json", "pixels"] = "auto", on_mismatch: Literal["error", "allow"] = "error",
    on_duplicate: Literal["error", "first"] = "error", output: str | PathLike[str] | None = None,
    classes: Any = None, ids: Any = None, column: Mapping[Any, str] | Sequence[str] | str = {},
    labels_column: Mapping[Any, str] | Sequence[str] | str = {},
    read: Mapping[Any, str] | Sequence[str] | str = {}, strict: bool = False,
    accept: int | str | Collection[int | str] = (), min: Mapping[Any, float] | Sequence[str] | str = {},
    max: Mapping[Any, float] | Sequence[str] | str = {},
    max_drop: Mapping[Any, float] | Sequence[str] | str = {}, baseline: Any = None,
    confidence_interval: bool = False, confidence_level: float = 0.95, resamples: int = 1000, seed: int = 0,
    by: int | str | Collection[int | str] = (), by_table: Any = None, json: str | PathLike[str] | None = None,
    markdown: str | PathLike[str] | None = None, junit: str | PathLike[str] | None = None,
    csv: str | PathLike[str] | None = None, html: str | PathLike[str] | None = None,
    all_classes: bool = False, quiet: bool = False, device: str = "cpu", workers: int | None = None,
    batch_size: int | None = None, save_state: str | PathLike[str] | None = None, shard: str | None = None,
    scheduler: str | None = None, checkpoint: str | PathLike[str] | None = None,
) -> Result:
    """Panoptic quality, from COCO's panoptic format or from arrays of (class, instance)."""

def span_f1(
    predictions: Any, labels: Any = None, *, match: Literal["offsets", "text"] | None = None,
    partial: bool = False, tag_map: Mapping[Any, str] | Sequence[str] | str = {},
    offset_unit: Literal["chars", "utf16", "bytes"] | None = None,
    label_offset_unit: Literal["chars", "utf16", "bytes"] | None = None,
    ends: Literal["exclusive", "inclusive"] | None = None,
    label_ends: Literal["exclusive", "inclusive"] | None = None, trim_spans: bool | None = None,
    scheme: Literal["io", "iob1", "bio", "iob2", "ioe1", "ioe2", "bioes", "iobes", "bilou", "bmes"] | None = None,
    lengths: Any = None, token_mask: Any = None, ignore_index: int | None = -100,
    on_duplicate: Literal["error", "first"] = "error", output: str | PathLike[str] | None = None,
    classes: Any = None, ids: Any = None, column: Mapping[Any, str] | Sequence[str] | str = {},
    labels_column: Mapping[Any, str] | Sequence[str] | str = {},
    read: Mapping[Any, str] | Sequence[str] | str = {}, strict: bool = False,
    accept: int | str | Collection[int | str] = (), min: Mapping[Any, float] | Sequence[str] | str = {},
    max: Mapping[Any, float] | Sequence[str] | str = {},
    max_drop: Mapping[Any, float] | Sequence[str] | str = {}, baseline: Any = None,
    confidence_interval: bool = False, confidence_level: float = 0.95, resamples: int = 1000, seed: int = 0,
    by: int | str | Collection[int | str] = (), by_table: Any = None, json: str | PathLike[str] | None = None,
    markdown: str | PathLike[str] | None = None, junit: str | PathLike[str] | None = None,
    csv: str | PathLike[str] | None = None, html: str | PathLike[str] | None = None,
    all_classes: bool = False, quiet: bool = False, device: str = "cpu", workers: int | None = None,
    batch_size: int | None = None, save_state: str | PathLike[str] | None = None, shard: str | None = None,
    scheduler: str | None = None, checkpoint: str | PathLike[str] | None = None,
) -> Result:
    """Entity precision, recall and F1 of tags, of spans as character offsets, or of extracted strings."""

def viterbi(
    emissions: Any, transitions: Any = None, *, labels: Any = None,
    transitions_layout: Literal["from-to", "to-from"] = "from-to", start_transitions: Any = None,
    end_transitions: Any = None, include_bos_eos_tag: bool = False,
    scheme: Literal["io", "iob1", "bio", "iob2", "ioe1", "ioe2", "bioes", "iobes", "bilou", "bmes"] | None = None,
    lengths: Any = None, token_mask: Any = None, ignore_index: int | None = -100, marginals: bool = False,
    n_best: int | None = None, on_duplicate: Literal["error", "first"] = "error",
    output: str | PathLike[str] | None = None, output_scores: str | PathLike[str] | None = None,
    classes: Any = None, ids: Any = None, column: Mapping[Any, str] | Sequence[str] | str = {},
    labels_column: Mapping[Any, str] | Sequence[str] | str = {},
    read: Mapping[Any, str] | Sequence[str] | str = {}, strict: bool = False,
    accept: int | str | Collection[int | str] = (), min: Mapping[Any, float] | Sequence[str] | str = {},
    max: Mapping[Any, float] | Sequence[str] | str = {},
    max_drop: Mapping[Any, float] | Sequence[str] | str = {}, baseline: Any = None,
    confidence_interval: bool = False, confidence_level: float = 0.95, resamples: int = 1000, seed: int = 0,
    by: int | str | Collection[int | str] = (), by_table: Any = None, json: str | PathLike[str] | None = None,
    markdown: str | PathLike[str] | None = None, junit: str | PathLike[str] | None = None,
    csv: str | PathLike[str] | None = None, html: str | PathLike[str] | None = None,
    all_classes: bool = False, quiet: bool = False, device: str = "cpu", workers: int | None = None,
    batch_size: int | None = None, save_state: str | PathLike[str] | None = None, shard: str | None = None,
    scheduler: str | None = None, checkpoint: str | PathLike[str] | None = None,
) -> Result:
    """Each sequence's best tag path, scored if there are labels."""
