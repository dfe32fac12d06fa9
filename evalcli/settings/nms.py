from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from evalcli import limits
from evalcli.errors import InputError, nearest
from evalcli.options import flag, listed_paths, option
from evalcli.settings.detection import DetectionSettings, Score

SOFT_FLOOR = 0.001
HARD_IOU, FUSION_IOU = 0.5, 0.55
OF_A_MODEL = ("box-format", "class-offset", "classes", "normalized")


class NmsSettings(DetectionSettings, kw_only=True, frozen=True):
    """Remove or fuse overlapping boxes within each image and class. With --labels, score what is kept.

    Example: evalcli nms detections.parquet --iou-threshold 0.5 --output kept.parquet

    Example: evalcli nms a.json b.json c.json --method wbf --labels truth.json
    """

    detections: Annotated[
        Any,
        option(
            "Scored boxes: a YOLO run, COCO JSON, a table, arrays or text files. Several make an ensemble.",
            path="data",
            several=True,
        ),
    ]
    iou_threshold: Annotated[
        Annotated[tuple[Annotated[float, Meta(ge=0, le=1)], ...], Meta(min_length=1, max_length=100)] | None,
        option(
            "A box goes if its IoU with a kept one is above this: by default 0.5, and 0.55 for wbf. With "
            "--labels, several are compared.",
            "IOU,...",
        ),
    ] = None
    method: Annotated[
        Literal["hard", "soft-linear", "soft-gaussian", "wbf"],
        option("Remove overlapping boxes, lower their scores, or fuse them into their weighted mean."),
    ] = "hard"
    model_weights: Annotated[
        tuple[Annotated[float, Meta(gt=0, le=1e30)], ...] | None,
        option("For wbf, the weight of each model; by default 1.", "WEIGHT,..."),
    ] = None
    for_models: Annotated[
        dict[str, str],
        option(f"Keep a flag to some models, counted from 1: {', '.join(OF_A_MODEL)}.", "FLAG=N+N"),
    ] = {}  # noqa: RUF012
    sigma: Annotated[float, option("The width of soft-gaussian's decay.", gt=0, le=1e6)] = 0.5
    class_agnostic: Annotated[bool, option("Let boxes of different classes suppress each other.")] = False
    score_threshold: Annotated[
        Score | None,
        option("Drop boxes that score below this; by default 0.001 for the soft methods.", "X"),
    ] = None
    max_detections: Annotated[
        Annotated[int, Meta(ge=1, lt=1 << 62)] | None, option("Keep at most this many in each image.", "N")
    ] = None
    output: Annotated[
        str | None,
        option("Write the kept boxes: a table, COCO results (.json) or indices (.npy).", path="write"),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_ensemble()
        if len(self.thresholds) == 1:
            return
        if self.labels is None:
            raise InputError("Several values of --iou-threshold are compared by their AP: pass --labels.")
        if self.method == "soft-gaussian":
            raise InputError("--method soft-gaussian has no IoU threshold to compare; it takes --sigma.")
        if self.output:
            raise InputError("--output holds the boxes of one --iou-threshold. Compare, then write the best.")

    def _check_ensemble(self) -> None:
        count, fused = max(len(self.models), 1), self.method == "wbf"
        limits.check(count, limits.MODELS, "models", "nms")
        if self.model_weights is not None and not fused:
            raise InputError("--model-weights needs --method wbf.")
        if self.model_weights is not None and len(self.model_weights) != count:
            given = f"--model-weights has {len(self.model_weights)} values"
            raise InputError(f"{given}; expected {count}, one for each model's detections, in their order.")
        if fused and self.geometry != "bbox":
            raise InputError(f"--method wbf fuses upright boxes alone, so it cannot serve {self.geometry}.")
        if (fused or count > 1) and str(self.output).lower().endswith(".npy"):
            raise InputError(
                f"--output {self.output} would hold indices into one input. Write a table or .json."
            )
        for name in (name for name in ("scores", "class_ids", "lengths") if getattr(self, name) is not None):
            if count > 1:
                raise InputError(f"{flag(name)} belongs to one model. Save it in each model's own file.")

        for name, (key, numbers) in zip(self.for_models, self._kept_to(), strict=True):
            if flag(key)[2:] not in OF_A_MODEL:
                raise InputError(f"--for-models does not take {name!r}. {nearest(name, OF_A_MODEL)}")
            if getattr(self, key) is None or count == 1:
                raise InputError(f"--for-models {name} needs {flag(key)}, and several models.")
            if not numbers <= set(map(str, range(1, count + 1))):
                found = f"--for-models {name} is {self.for_models[name]!r}"
                raise InputError(f"{found}; expected numbers from 1 to {count}, as in {name}=1+2.")

    def _kept_to(self) -> list[tuple[str, set[str]]]:
        return [(key.replace("-", "_"), set(text.split("+"))) for key, text in self.for_models.items()]

    def of_input(self, name: str) -> DetectionSettings:
        number = name.removeprefix("detections")
        others = {key: None for key, numbers in self._kept_to() if number not in numbers}
        if name == "labels":
            others.pop("normalized", None)  # its value says whether it is theirs
        return replace(self, for_models={}, **others) if others else self

    @property
    def models(self) -> list[str]:
        """The paths of an ensemble."""
        return listed_paths(self.detections)

    @property
    def thresholds(self) -> list[float]:
        return sorted(set(self.iou_threshold or self.implied()["iou_threshold"]))

    def implied(self) -> dict[str, Any]:
        return super().implied() | {"iou_threshold": (FUSION_IOU if self.method == "wbf" else HARD_IOU,)}

    def needs_scores(self) -> str:
        """What cannot do without scores, if anything."""
        if self.method != "hard":
            return "fusion" if self.method == "wbf" else "soft NMS"
        return "an ensemble" if self.models[1:] else "--score-threshold" * (self.score_threshold is not None)

    def suppression(self) -> dict[str, Any]:
        """What can change which boxes are kept, with the defaults resolved."""
        thresholds, soft, count = self.thresholds, self.method.startswith("soft"), max(len(self.models), 1)
        overlap = {"iou_threshold": thresholds if thresholds[1:] else thresholds[0]}
        return {
            "method": self.method,
            **({"sigma": self.sigma} if self.method == "soft-gaussian" else overlap),
            "class_agnostic": self.class_agnostic,
            "score_threshold": SOFT_FLOOR if soft and self.score_threshold is None else self.score_threshold,
            "max_detections": self.max_detections,
            **({"iou_type": "rotated"} if self.geometry == "rotated" else {}),
            **({"models": count} if count > 1 else {}),
            **({"model_weights": list(self.model_weights or [1.0] * count)} if self.method == "wbf" else {}),
        }
