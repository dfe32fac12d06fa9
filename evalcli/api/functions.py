"""The public functions.

Each takes paths or arrays, and any flag of its command as a keyword: `--top-k 1,5` is `top_k=(1, 5)`. They
print nothing. Bad input raises `InputError`; a failed gate shows in `Result.passed` and `Result.gates`.
"""

from typing import Any

from evalcli.api.jobs import options_of, parse_job, run_job
from evalcli.api.keywords import taking
from evalcli.api.models import candidates
from evalcli.result import Result
from evalcli.tasks import COMMANDS


@taking(options_of("accuracy").values())
def accuracy(predictions: Any, labels: Any = None, **settings: Any) -> Result:
    """Top-k accuracy, precision, recall and F1 from scores, ranked classes or predicted classes."""
    return _run("accuracy", predictions=predictions, labels=labels, **settings)


@taking(options_of("mean-iou").values())
def mean_iou(predictions: Any, labels: Any = None, **settings: Any) -> Result:
    """Intersection over union of segmentation masks, counted over the whole data set."""
    return _run("mean-iou", predictions=predictions, labels=labels, **settings)


@taking(options_of("panoptic").values())
def panoptic(predictions: Any, labels: Any = None, **settings: Any) -> Result:
    """Panoptic quality, from COCO's panoptic format or from arrays of (class, instance)."""
    return _run("panoptic", predictions=predictions, labels=labels, **settings)


@taking(options_of("viterbi").values())
def viterbi(emissions: Any, transitions: Any = None, **settings: Any) -> Result:
    """Each sequence's best tag path, scored if there are labels."""
    return _run("viterbi", emissions=emissions, transitions=transitions, **settings)


@taking(options_of("nms").values())
def nms(detections: Any, scores: Any = None, **settings: Any) -> Result:
    """Suppression or fusion of boxes within each image and class. A list of paths is an ensemble."""
    return _run("nms", detections=detections, scores=scores, **settings)


@taking(options_of("mean-ap").values())
def mean_ap(detections: Any, labels: Any, **settings: Any) -> Result:
    """Average precision of boxes, masks, keypoints or rotated boxes."""
    return _run("mean-ap", detections=detections, labels=labels, **settings)


@taking(options_of("span-f1").values())
def span_f1(predictions: Any, labels: Any = None, **settings: Any) -> Result:
    """Entity precision, recall and F1 of tags, of spans as character offsets, or of extracted strings."""
    return _run("span-f1", predictions=predictions, labels=labels, **settings)


@taking(option for command in COMMANDS for option in options_of(f"compare {command}").values())
def compare(command: str, a: Any, b: Any, labels: Any = None, **settings: Any) -> Result:
    """Model B's metrics minus model A's on the same samples, with paired intervals and p-values.

    `b` can be a list of models, which are then ranked, and each tested against `a`.
    """
    return _run(
        f"compare {command.replace('_', '-')}", a=a, b=candidates(command, a, b), labels=labels, **settings
    )


@taking(options_of("merge").values())
def merge(*states: Any, **settings: Any) -> Result:
    """The result of all the samples behind some files saved with `save_state`."""
    listed = [path for state in states for path in (state if isinstance(state, list | tuple) else [state])]
    return _run("merge", states=listed, **settings)


def _run(command: str, /, **values: Any) -> Result:
    return run_job(parse_job(command, values))
