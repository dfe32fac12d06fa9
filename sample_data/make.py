"""Make the synthetic files in this folder: python sample_data/make.py [FOLDER]

No model was run and nobody labelled anything. Truth is drawn at random, and predictions are the truth with
the kinds of mistake that models make. Each part has its own seed.
"""

import json
import sys
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw

import evalcli

Array = NDArray[Any]

ANIMALS = ["badger", "bird", "boar", "cat", "deer", "dog", "fox", "hare", "rabbit", "squirrel"]
LOOKALIKES = [("hare", "rabbit"), ("dog", "fox"), ("cat", "fox"), ("badger", "boar"), ("bird", "squirrel")]
TOPICS = {"billing": 0.35, "delivery": 0.3, "login": 0.2, "outage": 0.06, "refund": 0.25}  # with their shares
STREET = ["road", "sidewalk", "building", "vegetation", "sky", "person", "car", "traffic sign"]
COUNTABLE = ["person", "car", "traffic sign"]
OBJECTS = {"person": 0.4, "bicycle": 1.3, "car": 1.8, "bus": 2.2, "traffic light": 0.45}  # width over height
TAGS = ["O", "B-LOC", "I-LOC", "B-ORG", "I-ORG", "B-PRODUCT", "I-PRODUCT"]
ENTITIES = {
    "LOC": ["Lisbon", "Nairobi", "Osaka", "New Zealand", "Buenos Aires", "Lake Geneva", "Gulf of Finland"],
    "ORG": [
        "Harbour Freight Union",
        "Northern Rail Board",
        "Osaka Ceramics",
        "Aerolith",
        "Bank of the Coast",
    ],
    "PRODUCT": ["Trailmaster 400", "Lumina", "Aerolith Glider", "Pocket Weather Station", "Kettle Pro"],
}
SENTENCES = [
    "ORG opened a second office in LOC last spring .",
    "Sales of the PRODUCT doubled in LOC , according to ORG .",
    "The PRODUCT will ship to LOC and LOC in March .",
    "ORG recalled the PRODUCT after complaints about its battery .",
    "Heavy rain delayed flights between LOC and LOC .",
    "Talks between ORG and ORG ended without an agreement .",
    "Prices were unchanged for a third month .",
    "Reviewers preferred the PRODUCT to the older PRODUCT .",
]


def write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")


def classification(folder: Path, rng: Generator, rows: int = 2000) -> None:
    """Camera traps: some animals are rare, some look alike, and night is harder."""
    labels = rng.choice(len(ANIMALS), rows, p=np.array([5, 16, 7, 6, 20, 6, 12, 6, 10, 12]) / 100)
    site = rng.choice(["day", "dusk", "night"], rows, p=[0.5, 0.2, 0.3])
    likeness = np.eye(len(ANIMALS))
    for pair in LOOKALIKES:
        a, b = map(ANIMALS.index, pair)
        likeness[a, b] = likeness[b, a] = 0.45
    clarity = np.select([site == "day", site == "dusk"], [4.0, 3.4], 2.8)
    shared = rng.normal(size=(rows, len(ANIMALS)))  # both models find the same pictures hard

    def model(name: str, skill: float) -> Array:
        noise = 0.9 * shared + 0.45 * rng.normal(size=shared.shape)
        logits: Array = (2.2 * (skill * clarity[:, None] * likeness[labels] + noise)).astype(np.float32)
        ids = [f"trap_{row:05d}" for row in range(rows)]
        columns = {"id": ids, "site": site, "label": labels, "logits": list(logits)}
        pq.write_table(pa.table(columns), folder / name)
        return logits

    np.save(folder / "scores.npy", model("predictions.parquet", 1.0))
    model("candidate.parquet", 1.1)
    np.save(folder / "labels.npy", labels)
    write_lines(folder / "classes.txt", ANIMALS)


def street(rng: Generator) -> list[tuple[str, Array]]:
    """A scene of 256 x 128 pixels, as each thing's class and corners, from back to front."""
    horizon = rng.integers(55, 70)
    things = [("sidewalk", [0, horizon, 256, 128]), ("road", [0, horizon + 14, 256, 128])]
    for name, count, width, height, foot in [
        ("building", 4, 55, 42, 0),
        ("vegetation", 3, 30, 30, 3),
        ("traffic sign", 2, 7, 7, -14),
        ("person", 3, 7, 22, 12),
        ("car", 3, 44, 20, 38),
    ]:
        for _ in range(rng.integers(count // 2, count + 1)):
            x, y, scale = (
                rng.integers(-10, 240),
                horizon + foot * rng.uniform(0.7, 1.3),
                rng.uniform(0.7, 1.3),
            )
            things.append((name, [x, y - height * scale, x + width * scale, y]))
    return [(name, np.array(box, float)) for name, box in things]


def paint(things: list[tuple[str, Array]], void: int | None, instances: bool = False) -> Image.Image:
    """Class ids; with `instances`, an object has 100 times its place in `things` on top."""
    image = Image.new("I" if instances else "L", (256, 128), STREET.index("sky"))
    draw = ImageDraw.Draw(image)
    for place, (name, corners) in enumerate(things):
        value = STREET.index(name) + 100 * place * (instances and name in COUNTABLE)
        box = [*np.minimum(corners[:2], corners[2:]), *np.maximum(corners[:2], corners[2:])]
        shape = draw.ellipse if name in ("vegetation", "person", "traffic sign") else draw.rectangle
        shape(box, fill=value, outline=void if name in ("person", "car") else None)
    if void is not None:
        draw.rectangle([0, 123, 256, 128], fill=void)  # the camera car's bonnet
    return image


def segmentation(folder: Path, rng: Generator, images: int = 40) -> None:
    """Streets: edges are a little off, small things get lost, and night is harder."""
    mistaken = {"vegetation": "building", "traffic sign": "building", "person": "vegetation", "car": "road"}
    sites = ["image,site"]
    for index in range(images):
        name, night = f"street_{index:03d}", index % 3 == 2
        truth = street(rng)
        seen = [
            (
                mistaken.get(kind, kind) if rng.random() < (0.2 if night else 0.05) else kind,
                box + rng.normal(0, 1.6 if night else 0.9, 4),
            )
            for kind, box in truth
        ]
        for side, image in (("labels", paint(truth, 255)), ("predictions", paint(seen, None))):
            (folder / side).mkdir(exist_ok=True)
            image.save(folder / side / f"{name}.png")
        sites.append(f"{name},{'night' if night else 'day'}")
    write_lines(folder / "classes.txt", STREET)
    write_lines(folder / "images.csv", sites)


def panoptic(folder: Path, rng: Generator, images: int = 12) -> None:
    """Such streets in COCO's panoptic format. Some objects are missed, and some people are crowds."""
    sites = ["night" if index % 3 == 2 else "day" for index in range(images)]
    annotations: dict[str, list[dict[str, Any]]] = {"truth": [], "predictions": []}
    for index, site in enumerate(sites):
        truth, noise = street(rng), 1.6 if site == "night" else 0.7
        seen = [(kind, box + rng.normal(0, noise, 4)) for kind, box in truth]
        seen = [(kind, box) for kind, box in seen if kind not in COUNTABLE or rng.random() > 0.1]
        for side, things, void in (("truth", truth, -1), ("predictions", seen, None)):
            ids, name = np.asarray(paint(things, void, instances=True)) + 1, f"street_{index:03d}.png"
            segments = [{"id": id, "category_id": id % 100} for id in np.unique(ids[ids > 0]).tolist()]
            for segment in segments if side == "truth" else ():
                crowd = STREET[segment["category_id"] - 1] == "person" and rng.random() < 0.15
                segment |= {"iscrowd": int(crowd), "area": int((ids == segment["id"]).sum())}
            (folder / side).mkdir(exist_ok=True)
            colours = np.stack([ids % 256, ids // 256, 0 * ids], axis=-1)
            Image.fromarray(colours.astype(np.uint8)).save(folder / side / name)
            annotations[side].append({"image_id": index, "file_name": name, "segments_info": segments})
    data_set = {
        "info": {"description": "Synthetic street scenes"},
        "images": [{"id": id, "width": 256, "height": 128, "site": site} for id, site in enumerate(sites)],
        "categories": [
            {"id": id, "name": name, "isthing": int(name in COUNTABLE)} for id, name in enumerate(STREET, 1)
        ],
    }
    write_lines(folder / "truth.json", [json.dumps(data_set | {"annotations": annotations["truth"]})])
    write_lines(folder / "predictions.json", [json.dumps({"annotations": annotations["predictions"]})])


def detection(folder: Path, rng: Generator, images: int = 80) -> None:
    """A cluster of boxes round most objects, and a few round nothing."""
    objects: list[dict[str, Any]] = []
    raw: list[list[float]] = []
    results = []
    for image in range(1, images + 1):
        for _ in range(rng.integers(2, 12)):
            category = int(rng.choice(len(OBJECTS), p=[0.35, 0.12, 0.3, 0.08, 0.15])) + 1
            aspect = list(OBJECTS.values())[category - 1] * rng.uniform(0.8, 1.2)
            size = np.exp(rng.uniform(np.log(18), np.log(190))) * np.array([aspect**0.5, aspect**-0.5])
            corner = rng.uniform(0, np.array([640, 480]) - size)
            real = rng.random() < 0.8
            if real:
                box = np.round([*corner, *size], 1).tolist()
                fields = {"bbox": box, "area": round(box[2] * box[3], 2), "iscrowd": 0}
                objects.append({"id": len(objects) + 1, "image_id": image, "category_id": category, **fields})
            if rng.random() < 3 / size.min():  # small things are missed
                continue
            errors = rng.normal(0, 0.04, 4) + rng.normal(0, 0.07, (rng.integers(4, 16), 4))
            boxes = np.concatenate([corner, corner + size]) + errors * np.tile(size, 2)
            boxes = boxes.clip(0, [640, 480, 640, 480]).round(1)
            peak = rng.beta(6, 1.5) if real else rng.beta(2, 3)
            scores = (peak * np.exp(-3 * np.abs(errors).mean(1) - rng.uniform(0, 0.2, len(boxes)))).round(4)
            raw += [[image, *box, score, category] for box, score in zip(boxes, scores, strict=True)]
            best = boxes[scores.argmax()]
            found = {"bbox": np.round([*best[:2], *best[2:] - best[:2]], 1).tolist(), "score": scores.max()}
            results.append({"image_id": image, "category_id": category, **found})
    names = ["image_id", "x1", "y1", "x2", "y2", "score", "category_id"]
    columns = {
        name: values.astype(np.int64 if name.endswith("_id") else np.float32)
        for name, values in zip(names, np.array(raw).T, strict=True)
    }
    pq.write_table(pa.table(columns), folder / "detections.parquet")
    truth = {
        "info": {"description": "Synthetic street scenes"},
        "images": [
            {"id": image, "file_name": f"{image:06d}.jpg", "width": 640, "height": 480}
            for image in range(1, images + 1)
        ],
        "categories": [{"id": index, "name": name} for index, name in enumerate(OBJECTS, 1)],
        "annotations": objects,
    }
    write_lines(folder / "truth.json", [json.dumps(truth)])
    write_lines(folder / "results.json", [json.dumps(results)])


def sentence(rng: Generator) -> tuple[list[str], list[str]]:
    tokens: list[str] = []
    tags: list[str] = []
    for word in rng.choice(SENTENCES).split():
        words = rng.choice(ENTITIES[word]).split() if word in ENTITIES else [word]
        tokens += words
        tags += [f"B-{word}"] + [f"I-{word}"] * (len(words) - 1) if word in ENTITIES else ["O"]
    return tokens, tags


def tagging(folder: Path, rng: Generator, sentences: int = 300, longest: int = 32) -> None:
    """Business news. Each word's best tag alone can break the scheme, which decoding mends."""
    tokens, tags = zip(*(sentence(rng) for _ in range(sentences)), strict=True)
    ids = [np.array([TAGS.index(tag) for tag in row]) for row in tags]
    emissions = [
        rng.normal(np.eye(len(TAGS))[row] * np.where(row == 0, 4.6, 3.0)[:, None]).astype(np.float32)
        for row in ids
    ]
    moves = np.full((len(TAGS), len(TAGS)), 0.05)  # [from, to]
    for path in ids:
        np.add.at(moves, (path[:-1], path[1:]), 1)
    np.save(folder / "transitions.npy", 0.5 * np.log(moves / moves.sum(1, keepdims=True)).astype(np.float32))
    columns = {
        "id": range(sentences),
        "tokens": tokens,
        "label": tags,
        "emissions": list(map(list, emissions)),
    }
    pq.write_table(pa.table(columns), folder / "emissions.parquet")

    # As Trainer.predict saves them: -100 labels [CLS], [SEP], a word's later pieces and the padding.
    logits = rng.normal(size=(sentences, longest, len(TAGS))).astype(np.float32)
    label_ids = np.full((sentences, longest), -100)
    conll = []
    for row, words in enumerate(tokens):
        starts = np.cumsum([1] + [1 + len(word) // 8 for word in words[:-1]])
        logits[row, starts], label_ids[row, starts] = emissions[row], ids[row]
        guesses = [TAGS[best] for best in emissions[row].argmax(1)]
        conll += [*map(" ".join, zip(words, tags[row], guesses, strict=True)), ""]
    np.save(folder / "predictions.npy", logits)
    np.save(folder / "label_ids.npy", label_ids)
    config = {"id2label": dict(enumerate(TAGS)), "label2id": {tag: index for index, tag in enumerate(TAGS)}}
    write_lines(folder / "config.json", [json.dumps(config, indent=2)])
    write_lines(folder / "tags.txt", TAGS)
    write_lines(folder / "tagged.conll", conll)
    entities(folder, [(tokens[row], tags[row], emissions[row].argmax(1)) for row in range(100)])


def entities(folder: Path, sentences: list[tuple[list[str], list[str], Array]]) -> None:
    """The same as an annotation tool, a transformers pipeline and a language model would give them."""

    def spans(words: list[str], tags: list[str]) -> list[list[Any]]:
        found, start = [], 0
        for word, before, tag in zip(words, ["O", *tags], tags, strict=False):
            if tag.startswith("I-") and before[2:] == tag[2:]:
                found[-1][1] = start + len(word)
            elif tag != "O":
                found.append([start, start + len(word), tag[2:]])
            start += len(word) + 1
        return found

    kinds, files = {"LOC": "place", "ORG": "company", "PRODUCT": "product"}, {}
    for row, (words, true, best) in enumerate(sentences):
        text, found = " ".join(words), spans(words, [TAGS[tag] for tag in best])
        records = {
            "annotated": {"id": row, "text": text, "label": spans(words, true)},
            "pipeline": [
                {"entity_group": kind, "word": text[a:b], "start": a, "end": b} for a, b, kind in found
            ],
            "extracted": {
                "id": row,
                "entities": [{"text": text[a:b], "type": kinds[kind]} for a, b, kind in found],
            },
        }
        for name, record in records.items():
            files.setdefault(name, []).append(json.dumps(record))
    for name, lines in files.items():
        write_lines(folder / f"{name}.jsonl", lines)


def fraud(folder: Path, rng: Generator, rows: int = 4000) -> None:
    """Payments, of which one in twenty is a fraud. Frauds tend to be larger."""
    for name in ("validation.csv", "test.csv"):
        is_fraud = rng.random(rows) < 0.05
        scores = 1 / (1 + np.exp(6.5 - 2.7 * rng.normal(2.7 * is_fraud)))
        columns = np.where(is_fraud, "fraud", "genuine"), scores, rng.lognormal(3.5 + is_fraud)
        lines = [f"{label},{score:.5g},{amount:.2f}" for label, score, amount in zip(*columns, strict=True)]
        write_lines(folder / name, ["label,score,amount", *lines])


def tickets(folder: Path, rng: Generator, rows: int = 600) -> None:
    """Support tickets, each on any number of topics."""
    true = rng.random((rows, len(TOPICS))) < list(TOPICS.values())
    scores = 1 / (1 + np.exp(-rng.normal(4.4 * true - 2.8, 1.6)))
    lines = [",".join(["id", "topics", *(f"prob_{topic}" for topic in TOPICS)])]
    for row in range(rows):
        topics = ";".join(np.array(list(TOPICS))[true[row]])
        lines.append(",".join([f"ticket_{row:03d}", topics, *(f"{score:.4f}" for score in scores[row])]))
    write_lines(folder / "tickets.csv", lines)


def shards(folder: Path, parts: int = 2) -> None:
    """States for `evalcli merge`. They name their input, so they are saved from its folder."""
    with chdir(folder):
        for part in range(1, parts + 1):
            shard = {"shard": f"{part}/{parts}", "save_state": f"shards/{part}.state"}
            evalcli.accuracy("candidate.parquet", classes="classes.txt", workers=1, **shard)


def main(root: Path) -> None:
    for seed, make in enumerate([classification, segmentation, detection, tagging, panoptic, fraud, tickets]):
        (root / make.__name__).mkdir(parents=True, exist_ok=True)
        make(root / make.__name__, np.random.default_rng(seed))
    shards(root / "classification")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
