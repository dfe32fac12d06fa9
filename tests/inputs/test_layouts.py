"""Known predictions in generated layouts give the right figure, a doubt or a refusal."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st
from PIL import Image

import evalcli
from evalcli.cli import execute

generated = settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
one_of = st.sampled_from
CLASSES = [
    ["0", "1"],
    ["0", "1", "2"],
    ["-1", "1"],
    ["true", "false"],
    ["target", "nontarget"],
    ["top", "shoe", "dress"],
    ["first class", "second class"],
    ["gold", "silver", "bronze"],
]
SPELLINGS = ["{}", "img_{:03}", "val/{:04}.jpg", "{}_pred"]


@pytest.fixture
def fresh(tmp_path_factory, monkeypatch):
    return lambda: monkeypatch.chdir(tmp_path_factory.mktemp("layout"))


def attempt(function, *arguments, **settings):
    """The result, or None if it was refused or is in doubt."""
    try:
        result = function(*arguments, **settings)
    except evalcli.InputError:
        event("refused")
        return None
    event("doubted" if result.doubts else "read")
    return None if result.doubts else result


def reading_of(result):
    return {(each.input, each.subject, each.value) for each in result.run.reading}


def save(table, name, layout, header=True):
    ending, separator = layout
    if ending == "parquet":
        table.to_parquet(f"{name}.parquet")
    elif ending == "jsonl":
        table.to_json(f"{name}.jsonl", orient="records", lines=True)
    else:
        table.to_csv(f"{name}.{ending}", sep=separator, index=False, header=header)
    return f"{name}.{ending}"


TABLES = one_of([("csv", ","), ("csv", ";"), ("tsv", "\t"), ("txt", ","), ("parquet", ""), ("jsonl", "")])
CLASSIFIERS = st.fixed_dictionaries(
    {
        "classes": one_of(CLASSES),
        "rows": one_of([10, 15, 40, 200]),
        "table": TABLES,
        "header": one_of([True, True, False]),
        "label": one_of(["label", "Target", "y_true", "Survived", "gold"]),
        "prediction": one_of(["pred", "Predicted Label", "guess", "prob_*", "*_score"]),
        "id": one_of([None, "id", "PassengerId", "file_name"]),
        "spellings": st.tuples(one_of(SPELLINGS), one_of(SPELLINGS)),
        "spare": st.sets(one_of(["site", "fold", "loss"])),
        "separate": st.booleans(),
        "seed": st.integers(0, 99),
    }
)


def classifier(layout, order=None, copies=1):
    """Four rows in five are right. Gives the paths of the predictions and of any labels."""
    rng, classes, rows = np.random.default_rng(layout["seed"]), layout["classes"], layout["rows"]
    true = rng.permutation(np.arange(rows) % len(classes))
    guess = np.where(np.arange(rows) % 5, true, (true + 1) % len(classes))
    spare = {"site": rng.choice(["day", "night"], rows), "fold": rng.integers(5, size=rows)}
    spare["loss"] = rng.random(rows) + 1
    picked = np.tile(np.arange(rows), copies) if order is None else order
    numbers = 100 + (np.arange(len(picked)) if order is None else order)
    names = np.array(list(map(int, classes)) if classes[-1].isdecimal() else classes)
    truth = pd.DataFrame({layout["label"]: names[true[picked]]})
    if "*" in layout["prediction"]:
        scores = (np.eye(len(classes))[guess[picked]] + 0.25) / (1 + 0.25 * len(classes))
        table = pd.DataFrame(scores, columns=[layout["prediction"].replace("*", name) for name in classes])
    else:
        table = pd.DataFrame({layout["prediction"]: names[guess[picked]]})
    if layout["header"]:
        table = table.assign(**{name: spare[name][picked] for name in sorted(layout["spare"])})
    for each, spelling in zip((table, truth), layout["spellings"], strict=True) if layout["id"] else ():
        each.insert(0, layout["id"], list(map(spelling.format, numbers)))
    if not layout["separate"]:
        return save(table.assign(**{layout["label"]: truth[layout["label"]]}), "p", layout["table"]), None
    return tuple(save(*each, layout["table"], layout["header"]) for each in ((table, "p"), (truth, "l")))


@settings(generated, max_examples=250)
@given(layout=CLASSIFIERS)
def test_classifiers(fresh, layout):
    fresh()
    rows = layout["rows"]
    if not (result := attempt(evalcli.accuracy, *classifier(layout))):
        return
    assert (result.counts["correct_top1"], result.counts["total"]) == (rows * 4 // 5, rows)
    shuffled = np.random.default_rng(1).permutation(rows)
    for change, total in (({"order": shuffled}, rows), ({"copies": 3}, 3 * rows)):
        if other := attempt(evalcli.accuracy, *classifier(layout, **change)):
            assert (other.counts["correct_top1"], other.counts["total"]) == (total * 4 // 5, total)
            assert reading_of(other) == reading_of(result)


@generated
@given(layout=CLASSIFIERS, spelling=one_of(SPELLINGS))
def test_usual_names_are_read_without_a_doubt(fresh, layout, spelling):
    """So that doubting everything would not pass."""
    fresh()
    usual = {"label": "label", "prediction": "pred", "id": "id", "header": True, "rows": 40}
    layout |= usual | {"spellings": (spelling, "{}")}
    assert evalcli.accuracy(*classifier(layout), strict=True).metrics["top1"] == 0.8


@settings(generated, max_examples=40)
@given(layout=CLASSIFIERS)
def test_the_pinned_command_reads_as_inspect_says(fresh, layout):
    fresh()
    predictions, labels = classifier(layout)
    execute(["inspect", predictions, *(["--labels", labels] if labels else []), "--json", "found.json"])
    found = json.loads(Path("found.json").read_text()) if Path("found.json").exists() else None
    if found and found["suggestion"]["works"]:
        assert execute([*found["suggestion"]["arguments"], "--json", "result.json", "--quiet"]) == 0
        result = json.loads(Path("result.json").read_text())
        choices = [
            {(each["subject"], each["value"]) for each in own}
            for own in (found["reading"], result["run"]["reading"])
        ]
        assert choices[0] == choices[1]
        assert found["doubts"] == result["doubts"]
        assert found["doubts"] or result["metrics"]["top1"] == 0.8


@generated
@given(st.lists(one_of(["0", "1", "-100", "", "repeat", "blank", "header"]), max_size=30))
def test_every_line_is_scored_or_accounted_for(fresh, kinds):
    fresh()
    special = {"repeat": "0,1,1", "blank": ",,", "header": "id,label,pred"}
    body = [special.get(kind, f"{row},{kind},1") for row, kind in enumerate(["1", "0", *kinds])]
    Path("p.csv").write_text("\n".join(["A title", "id,label,pred", *body, ""]))
    result = evalcli.accuracy("p.csv", on_invalid="skip", on_duplicate="first")
    counts = [result.counts[name] for name in ("total", "ignored", "skipped", "duplicates")]
    assert counts == [2 + kinds.count("0") + kinds.count("1"), *map(kinds.count, ("-100", "", "repeat"))]
    (passed,) = [each.value for each in result.run.reading if each.subject == "passed over"]
    assert passed.startswith(f"lines ({1 + len(body) - sum(counts)}:")


BOX_COLUMNS = {
    "x1 y1 x2 y2": lambda x, y, w, h: (x, y, x + w, y + h),
    "XMin XMax YMin YMax": lambda x, y, w, h: (x, x + w, y, y + h),
    "x y width height": lambda x, y, w, h: (x, y, w, h),
    "left top box_w box_h": lambda x, y, w, h: (x, y, w, h),
    "x_center y_center w h": lambda x, y, w, h: (x + w / 2, y + h / 2, w, h),
}
DETECTORS = st.fixed_dictionaries(
    {
        "images": one_of([2, 8, 40]),
        "table": TABLES,
        "box": one_of(list(BOX_COLUMNS)),
        "image": one_of(["image_id", "File Name", "tile", "frame"]),
        "class": one_of(["class", "category_id", "species"]),
        "score": one_of(["score", "Conf", "certainty"]),
        "classes": st.tuples(one_of(["{}", "LABEL_{}", "{}.0"]), one_of(["{}", "{}.0"])),
        "spellings": st.tuples(one_of(SPELLINGS), one_of(SPELLINGS)),
        "sizes": st.booleans(),
    }
)


def detector(layout, order):
    """Each image has an object of two classes, at places of its own. Class 0 is found, and class 1 missed."""
    image, kind, paths = order // 2, order % 2, []
    for name, spelling, classes in zip("pl", layout["spellings"], layout["classes"], strict=True):
        y = 20 + 60 * kind + 30 * kind * (name == "p")
        box = BOX_COLUMNS[layout["box"]](30 * image + 5, y, 20 + 0 * y, 20 + 0 * y)
        table = pd.DataFrame({"width": 4000, "height": 300} if layout["sizes"] else {}, index=range(len(y)))
        table = table.assign(**dict(zip(layout["box"].split(), box, strict=True)))
        table[layout["image"]] = list(map(spelling.format, image + 100))
        table[layout["class"]] = list(map(classes.format, kind))
        table = table.assign(**{layout["score"]: 0.9 - order / 500}) if name == "p" else table
        paths.append(save(table, name, layout["table"]))
    return paths


@generated
@given(layout=DETECTORS)
def test_detectors(fresh, layout):
    fresh()
    rows = 2 * layout["images"]
    orders = np.arange(rows), np.random.default_rng(0).permutation(rows), np.arange(2 * rows)
    results = [attempt(evalcli.mean_ap, *detector(layout, order)) for order in orders]
    for order, result in zip(orders, results, strict=True):
        if result:
            assert result.metrics["ap"] == pytest.approx(0.5)
            assert [result.counts[name] for name in ("objects", "detections")] == [len(order)] * 2
    assert len({frozenset(reading_of(result)) for result in results if result}) <= 1


@generated
@given(
    columns=st.permutations(["gold", "pred"]),
    spare=st.lists(one_of(["NNP", "B-NP", "0.9"]), unique=True, max_size=2),
    header=st.booleans(),
    separator=one_of([" ", "\t"]),
    ending=one_of(["conll", "txt", "tsv"]),
    sentences=one_of([1, 3, 30]),
)
def test_taggers(fresh, columns, spare, header, separator, ending, sentences):
    """Without a header, gold before the prediction is the format's own rule, and swapping them keeps F1."""
    fresh()
    tags = {"gold": ["B-PER", "O", "B-LOC"], "pred": ["B-PER", "O", "O"]}
    rows = [
        [word, *spare, *(tags[name][at] for name in columns)]
        for at, word in enumerate(["Ann", "saw", "Oslo"])
    ]
    titles = [["token", *(f"extra{at}" for at in range(len(spare))), *columns]] * header
    Path(path := f"p.{ending}").write_text("\n".join(map(separator.join, titles + [*rows, []] * sentences)))
    if result := attempt(evalcli.span_f1, path):
        assert (result.metrics["f1"], result.counts["tokens"]) == (pytest.approx(2 / 3), 3 * sentences)
        assert result.metrics["recall"] == 0.5 or not header


@settings(generated, max_examples=60)
@given(
    spellings=st.tuples(*[one_of(["{}", "{:03}_mask", "license_{}", "_DSC{:04}", "deep/{}"])] * 2),
    endings=st.tuples(*[one_of(["png", "npy", "bmp", "tif"])] * 2),
    values=one_of([(1, 1), (255, 255), (255, 1), (1, 255)]),
    images=one_of([2, 12]),
)
def test_masks(fresh, spellings, endings, values, images):
    """Image n has n + 1 rows of object, of which the left half is found."""
    fresh()
    for folder, spelling, ending, value in zip("pl", spellings, endings, values, strict=True):
        for number in range(images):
            mask = np.zeros((16, 8), np.uint8)
            mask[: number + 1, : 4 if folder == "p" else 8] = value
            (path := Path(folder, f"{spelling.format(number)}.{ending}")).parent.mkdir(
                parents=True, exist_ok=True
            )
            np.save(path, mask) if ending == "npy" else Image.fromarray(mask).save(path)
        Path(folder, "README.txt").write_text("Masks")
    result = attempt(evalcli.mean_iou, "p", "l", num_classes=2)
    assert result or 255 in values
    if result:
        assert (result.per_class[1]["iou"], result.counts["pixels"]) == (0.5, images * 128)
