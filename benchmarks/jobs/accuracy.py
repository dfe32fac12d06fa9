from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import workloads
from harness import Job, Race, answer_of, cached, peer, repeated


def logits(rows: int, classes: int, dtype: str = "float32") -> tuple[Path, Path]:
    def write(folder: Path) -> None:
        scores, labels = workloads.logits(rows, classes)
        np.save(folder / "scores.npy", scores.astype(dtype))
        np.save(folder / "labels.npy", labels)

    folder = cached(f"logits-{rows}x{classes}-{dtype}", write)
    return folder / "scores.npy", folder / "labels.npy"


def from_npy(rows: int, classes: int, scale: int, dtype: str = "float32") -> Race:
    scores, labels = logits(rows, classes, dtype)
    return Race(
        ["accuracy", repeated(scores, scale), "--labels", repeated(labels, scale), "--top-k", "1,5"],
        peer("argpartition_top5", scores, labels),
        tolerance=1e-3 if dtype == "float16" else 1e-9,  # halves tie, and argpartition has no rule for ties
    )


def from_parquet(copies: int, groups: int, scale: int) -> Race:
    """The 50,000 x 1,000 logits, `copies` times over, in so many row groups."""
    scores, labels = logits(50_000, 1000)

    def write(folder: Path) -> None:
        lists = pa.FixedSizeListArray.from_arrays(np.load(scores).ravel(), 1000)
        table = pa.concat_tables([pa.table({"scores": lists, "label": np.load(labels)})] * copies)
        pq.write_table(table, folder / "logits.parquet", row_group_size=len(table) // groups)

    file = cached(f"logits-parquet-{copies}-in-{groups}", write) / "logits.parquet"
    return Race(
        ["accuracy", repeated(file, scale), "--top-k", "1,5"],
        peer("decode_parquet", file),
        answer_of(peer("argpartition_top5", scores, labels)),
    )


def saved_otherwise(name: str, scale: int) -> Race:
    """The 50,000 x 1,000 logits in another format, against the script that reads them from .npy."""
    scores, labels = logits(50_000, 1000)

    def write(folder: Path) -> None:
        values, truth, path = np.load(scores), np.load(labels), folder / name
        if name == "logits.npz":
            np.savez(path, logits=values, labels=truth)
        elif name == "logits.arrow":
            table = pa.table(
                {"scores": pa.FixedSizeListArray.from_arrays(values.ravel(), 1000), "label": truth}
            )
            with pa.ipc.new_file(path, table.schema) as writer:
                writer.write_table(table)
        else:
            columns = {f"logit_{index}": column for index, column in enumerate(values.T.copy())}
            pq.write_table(pa.table(columns | {"label": truth}), path)

    file = cached(name.replace(".", "-"), write) / name
    return Race(
        ["accuracy", repeated(file, scale), "--top-k", "1,5"], peer("argpartition_top5", scores, labels)
    )


def one_score(share: float, rows: int = 10_000_000) -> Path:
    """Probabilities in float32, with this share of positives."""

    def write(folder: Path) -> None:
        rng = np.random.default_rng(0)
        labels = (rng.random(rows) < share).astype(np.int64)
        scores = (1 / (1 + np.exp(1 - rng.normal(2 * labels)))).astype(np.float32)
        pq.write_table(pa.table({"score": scores, "label": labels}), folder / "scores.parquet")

    return cached(f"one-score-{rows}-{share}", write) / "scores.parquet"


def ranked(share: float, scale: int) -> Race:
    file = one_score(share)
    return Race(["accuracy", repeated(file, scale), "--auc"], peer("sklearn_auc", file))


def from_csv(scale: int) -> Race:
    """Probabilities in float32, each with all the digits that tell it from its neighbours."""

    def write(folder: Path) -> None:
        scores, labels = workloads.logits(500_000, 10)
        shares = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
        columns = {f"score_{index}": column for index, column in enumerate(shares.T.copy())}
        options = pyarrow.csv.WriteOptions(quoting_header="none")
        pyarrow.csv.write_csv(pa.table({"label": labels} | columns), folder / "scores.csv", options)

    file = cached("scores-csv", write) / "scores.csv"
    return Race(["accuracy", repeated(file, scale)], peer("arrow_csv_argmax", file))


def by_user(scale: int) -> Race:
    """Two million answers of 10 classes, from 10,000 users in no order."""

    def write(folder: Path) -> None:
        scores, labels = workloads.logits(2_000_000, 10)
        users = np.char.add("user", np.random.default_rng(1).integers(10_000, size=len(labels)).astype(str))
        table = pa.table({"label": labels, "prediction": scores.argmax(axis=1), "user": users})
        pq.write_table(table, folder / "answers.parquet")

    file = cached("answers-by-user", write) / "answers.parquet"
    return Race(["accuracy", repeated(file, scale), "--by", "user"], peer("pandas_groupby", file, "user"))


def tiny(scale: int) -> Race:
    race = from_npy(100, 10, scale)
    return Race(race.arguments, peer("import_libraries"), answer_of(race.peer))


JOBS = [
    Job("accuracy-npy", "NumPy argpartition", 0.6, partial(from_npy, 50_000, 1000)),
    Job("accuracy-parquet", "imports and decoding alone", 1.2, partial(from_parquet, 1, 10)),
    Job("accuracy-csv", "pyarrow.csv and argmax", 1.3, from_csv),
    Job("accuracy-by", "pandas groupby", 2, by_user),
    Job("accuracy-2gb-row-group", "imports and decoding alone", None, partial(from_parquet, 10, 1)),
    Job(
        "accuracy-column-per-class",
        "NumPy argpartition on .npy",
        None,
        partial(saved_otherwise, "wide.parquet"),
    ),
    Job("accuracy-arrow", "NumPy argpartition on .npy", None, partial(saved_otherwise, "logits.arrow")),
    Job("accuracy-npz", "NumPy argpartition on .npy", None, partial(saved_otherwise, "logits.npz")),
    Job("accuracy-float16", "NumPy argpartition", None, partial(from_npy, 50_000, 1000, dtype="float16")),
    Job("accuracy-10-classes", "NumPy argpartition", None, partial(from_npy, 5_000_000, 10)),
    Job("accuracy-21000-classes", "NumPy argpartition", None, partial(from_npy, 5000, 21_000)),
    Job("accuracy-auc", "pandas and scikit-learn", 0.15, partial(ranked, 0.5)),
    Job("accuracy-auc-rare", "pandas and scikit-learn", 0.15, partial(ranked, 0.01)),
    Job("accuracy-tiny", "imports alone", 1.5, tiny),
]
