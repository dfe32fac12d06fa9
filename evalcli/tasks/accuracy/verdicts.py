"""The rows of --output."""

import numpy as np

from evalcli.columns import Columns, flat
from evalcli.ragged import Strings
from evalcli.samples import LabelSets, Scores, Spec
from evalcli.tasks.accuracy.multi_label import among


def of_classes(spec: Spec, names: Strings | None, bare: bool, batch: Scores, samples: Columns) -> Columns:
    """`bare` asks for `correct` alone."""
    tokens = {name: flat(samples[name]) for name in ("label", "top", "rank", "tied")}
    top_k = spec.settings["top_k"]
    rows: Columns = {"correct": tokens["rank"] < top_k[0]}
    if bare and batch.places is not None:
        rows["correct"] = rows["correct"].astype(np.int8)  # leaves room for the padding's -1
    if not bare:
        rows = {"label": tokens["label"], "prediction": tokens["top"], **rows}
        rows |= {f"correct_top{k}": tokens["rank"] < k for k in top_k}
        if batch.kind != "ranked":
            rows |= {"rank": tokens["rank"] + 1, "tied": tokens["tied"]}
        if names:
            rows |= {f"{side}_name": names[rows[side]] for side in ("label", "prediction")}
    if batch.places is not None:
        rows = {name: batch.places.with_values(column) for name, column in rows.items()}
        rows |= {} if bare else {"position": batch.places}
    return rows if bare else _of_samples(batch, rows)


def of_sets(spec: Spec, names: Strings | None, bare: bool, batch: LabelSets, samples: Columns) -> Columns:
    labels, predicted = samples["label"], samples["predicted"]
    missed, extra = labels.where(~among(labels, predicted)), predicted.where(~among(predicted, labels))
    sets = {"label": labels, "prediction": predicted, "missed": missed, "extra": extra}
    named = {f"{key}_name": own.with_values(names[own.values]) for key, own in sets.items()} if names else {}
    correct = {"correct": missed.lengths + extra.lengths == 0}
    return correct if bare else _of_samples(batch, sets | correct | named)


def _of_samples(batch: Scores | LabelSets, rows: Columns) -> Columns:
    return {"id": batch.ids, **rows} | ({} if batch.weights is None else {"weight": batch.weights})
