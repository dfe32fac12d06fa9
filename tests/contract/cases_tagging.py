"""Small seeded jobs for viterbi and span-f1."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.tasks.entity_oracles import corpus, json_lines, objects
from tests.tasks.tag_oracles import encode, random_spans, tag_names

SENTENCES = 60
TYPES = ["PER", "LOC", "ORG"]
NAMES = tag_names("bio", TYPES)


def sentences(model):
    """The last type occurs only late, so that parts differ in the types that they see."""
    rng, noise = np.random.default_rng(0), np.random.default_rng(1 + model)
    rows = []
    for index in range(SENTENCES):
        length = int(rng.integers(1, 12))
        gold = encode(random_spans(rng, length, TYPES[: 2 + (index > 45)]), length, "bio")
        emissions = 2.5 * np.eye(len(NAMES))[[NAMES.index(tag) for tag in gold]]
        emissions += noise.normal(size=emissions.shape)
        rows.append(
            {
                "id": index,
                "site": ["day", "night", "dusk"][rng.integers(3)],
                "tokens": [f"w{word}" for word in rng.integers(100, size=length)],
                "label": gold,
                "emissions": emissions.astype(np.float32).tolist(),
                "prediction": [NAMES[tag] for tag in emissions.argmax(axis=1)],
            }
        )
    return rows


def write_parts(folder, parts, model, ending, write):
    target, rows = folder / f"model-{model}", sentences(model)
    target.mkdir(parents=True, exist_ok=True)
    for part in range(parts):
        write(
            rows[SENTENCES * part // parts : SENTENCES * (part + 1) // parts],
            target / f"part-{part:02}{ending}",
        )
    return str(target)


def parquet(leave_out):
    return lambda rows, path: pq.write_table(pa.Table.from_pylist(rows).drop_columns([leave_out]), path)


def conll(rows, path):
    lines = (zip(row["tokens"], row["label"], row["prediction"], strict=True) for row in rows)
    path.write_text("\n".join("".join(" ".join(line) + "\n" for line in sentence) for sentence in lines))


def viterbi(folder, parts, model=0):
    emissions = write_parts(folder, parts, model, ".parquet", parquet("prediction"))
    np.save(folder / "transitions.npy", np.random.default_rng(0).normal(0, 0.5, (len(NAMES), len(NAMES))))
    (folder / "tags.txt").write_text("\n".join(NAMES))
    files = {"transitions": str(folder / "transitions.npy"), "classes": str(folder / "tags.txt")}
    return "viterbi", {"emissions": emissions, **files}


def viterbi_scheme(folder, parts, model=0):
    command, settings = viterbi(folder, parts, model)
    return command, settings | {"scheme": "bio"}


def viterbi_n_best(folder, parts, model=0):
    command, settings = viterbi_scheme(folder, parts, model)
    return command, settings | {"n_best": 3}


def span_f1(folder, parts, model=0):
    return "span-f1", {"predictions": write_parts(folder, parts, model, ".parquet", parquet("emissions"))}


def span_f1_conll(folder, parts, model=0):
    return "span-f1", {"predictions": write_parts(folder, parts, model, ".conll", conll)}


def span_f1_partial(folder, parts, model=0):
    command, settings = span_f1(folder, parts, model)
    return command, settings | {"partial": True, "tag_map": {"ORG": "ignore"}}


def span_f1_offsets(folder, parts, model=0):
    """Prodigy's labels, of which some are rejected, and spaCy's predictions in another order."""
    gold, predicted = corpus(count=SENTENCES, model=model)
    (target := folder / f"model-{model}").mkdir(parents=True, exist_ok=True)
    rows = [{"text": each.text, "ents": objects(each)} for each in predicted[::-1]]
    for part in range(parts):
        json_lines(
            target / f"{part}.jsonl", rows[SENTENCES * part // parts : SENTENCES * (part + 1) // parts]
        )
    labels = [
        {"id": each.id, "text": each.text, "spans": objects(each, text="text"), "site": f"s{each.id % 3}"}
        | {"answer": "accept" if each.id % 11 else "reject"}
        for each in gold
    ]
    settings = {"predictions": str(target), "labels": str(json_lines(folder / "gold.jsonl", labels))}
    return "span-f1", settings | {"partial": True}


def span_f1_strings(folder, parts, model=0):
    command, settings = span_f1_offsets(folder, parts, model)
    return command, settings | {"partial": False, "match": "text"}


CASES = {
    "viterbi": viterbi,
    "viterbi-scheme": viterbi_scheme,
    "viterbi-n-best": viterbi_n_best,
    "span-f1": span_f1,
    "span-f1-conll": span_f1_conll,
    "span-f1-partial": span_f1_partial,
    "span-f1-offsets": span_f1_offsets,
    "span-f1-strings": span_f1_strings,
}
