"""Small seeded jobs for accuracy."""

import numpy as np
import pandas as pd

ROWS, CLASSES = 90, 7


def frame(model):
    """Scores are rounded so that some tie."""
    rng, noise = np.random.default_rng(0), np.random.default_rng(1 + model)
    labels = rng.integers(CLASSES, size=ROWS)
    scores = np.round(2 * np.eye(CLASSES)[labels] + noise.normal(size=(ROWS, CLASSES)), 1)
    sites = rng.choice(["day", "night", "dusk"], ROWS)
    return pd.DataFrame(
        {"id": [f"r{row}" for row in range(ROWS)], "site": sites, "label": labels, "scores": list(scores)}
    )


def write_parts(table, target, parts, ending):
    target.mkdir(parents=True, exist_ok=True)
    for part in range(parts):
        rows = table[len(table) * part // parts : len(table) * (part + 1) // parts]
        path = target / f"part-{part:02}{ending}"
        rows.to_csv(path, index=False) if ending == ".csv" else rows.to_parquet(path, index=False)
    return str(target)


def scores(folder, parts, model=0):
    predictions = write_parts(frame(model), folder / f"model-{model}", parts, ".parquet")
    return "accuracy", {"predictions": predictions, "calibration": True}


def joined_names(folder, parts, model=0):
    """Class names in CSV, with the labels in another order."""
    table, names = frame(model), np.array([f"kind {index}" for index in range(CLASSES)])
    table["prediction"] = names[np.stack(table["scores"]).argmax(axis=1)]
    table["label"] = names[table["label"]]
    labels = table[["id", "label"]].sample(frac=1, random_state=0)
    return "accuracy", {
        "predictions": write_parts(
            table[["id", "site", "prediction"]], folder / f"model-{model}", parts, ".csv"
        ),
        "labels": write_parts(labels, folder / "labels", parts, ".csv"),
    }


def tokens(folder, parts, model=0):
    table = frame(model)
    table.loc[::11, "label"] = -100
    sequence = np.sort(np.random.default_rng(0).integers(30, size=ROWS))
    table = table.groupby(sequence).agg({"id": "first", "site": "first", "label": list, "scores": list})
    return "accuracy", {"predictions": write_parts(table, folder / f"model-{model}", parts, ".parquet")}


def weighted_ranks(folder, parts, model=0):
    table = frame(model).assign(cost=np.random.default_rng(0).lognormal(size=ROWS))
    predictions = write_parts(table, folder / f"model-{model}", parts, ".parquet")
    return "accuracy", {"predictions": predictions, "auc": True, "column": {"weight": "cost"}}


def one_score(folder, parts, model=0):
    table = frame(model)
    score = np.stack(table.pop("scores"))[:, :3].max(axis=1) - 1
    table = table.assign(score=score, label=np.where(table["label"] < 3, "fraud", "legit"))
    settings = {"positive_class": "fraud", "score_type": "logits", "auc": True, "at_precision": 0.8}
    return "accuracy", {
        "predictions": write_parts(table, folder / f"model-{model}", parts, ".csv"),
        **settings,
    }


def several_labels(folder, parts, model=0):
    table = frame(model)
    table["label"] = [
        [label, 0][: 1 + label % 2] if row % 9 else [] for row, label in enumerate(table["label"])
    ]
    predictions = write_parts(table, folder / f"model-{model}", parts, ".parquet")
    return "accuracy", {"predictions": predictions, "multi_label": True, "auc": True, "decision_threshold": 1}


CASES = {
    "accuracy": scores,
    "accuracy-joined": joined_names,
    "accuracy-tokens": tokens,
    "accuracy-weighted": weighted_ranks,
    "accuracy-binary": one_score,
    "accuracy-multi-label": several_labels,
}
