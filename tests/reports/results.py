"""Results made by hand, so that the reports are tested apart from any task."""

from evalcli.result import (
    Decision,
    Doubt,
    Gate,
    Headline,
    Input,
    Interval,
    JobResult,
    Result,
    Run,
    RunResult,
    Slice,
)

# Names that would act in some format, and their spelling where it must differ.
HOSTILE = {
    "<script>document.title='owned'</script>": None,
    '"><img src=x onerror=alert(1)>': None,
    "[bold red]unk[/]": None,
    "a|b `c` \\| *d* _e_ ~~f~~": None,
    "[link](x) ![i](y) &amp; ]]>": None,
    "$\\frac{$ {{ 7*7 }}": None,
    "=1+1": None,
    "@SUM(A1)": None,
    ":smile: 猫": None,
    "\x1b[31mred\x07": "\\x1b[31mred\\x07",
    "two\nlines\r\x00": "two\\nlines\\r\\x00",
    "\u202eevil\x9b\uffff": "\\u202eevil\\x9b\\uffff",
    "bad\udcffbyte": "bad\\udcffbyte",
}
SPELT = [spelling or name for name, spelling in HOSTILE.items()]


def classes(**ious):
    return [{"id": index, "name": name, "iou": iou} for index, (name, iou) in enumerate(ious.items())]


def street(**changes):
    fields = {
        "command": "mean-iou",
        "metrics": {"miou": 0.7, "pixel_accuracy": 0.9, "ece": 0.05, "empty": None},
        "counts": {"images": 1200, "pixels": 10**13},
        "per_class": classes(road=0.9, person=0.5, train=None),
        "slices": [
            Slice("site", "day", {"miou": 0.8}, {"images": 900}, classes(road=0.95, person=0.65, train=None)),
            Slice("site", "night", {"miou": 0.4}, {"images": 300}, classes(road=0.7, person=0.1, train=None)),
        ],
        "intervals": {"miou": Interval(0.68, 0.72, 0.95, "bootstrap")},
        "settings": {"ignore_index": 255, "sizes": (1, 5)},
        "fingerprint": "abc",
        "headline": Headline("miou", "iou"),
        "run": Run(version="1", inputs=[Input("masks.parquet", {"label": "truth"})]),
    }
    return Result(**fields | changes)


def gated():
    gates = [Gate("miou", "min", 0.6, 0.7, True), Gate("iou[person]", "max_drop", 0.01, 0.5, False, 0.55)]
    return street(gates=gates, warnings=["No pixel is of class train."])


READ = [
    "predictions: files p.csv; format CSV; header yes; label column y",
    "labels: files y.npy",
    "pairing position; classes 3",
]
DOUBT = "[header] Line 1 may be data. Remedy: --no-header"


def doubted(**changes):
    """A result with the reading READ and the doubt DOUBT."""
    decisions = [
        Decision("predictions", "files", "p.csv", "flag", "PREDICTIONS"),
        Decision("", "pairing", "position", "default", "--column id=NAME"),
        Decision("predictions", "format", "CSV", "name", "--format NAME"),
        Decision("labels", "files", "y.npy", "flag", "--labels PATH"),
        Decision("predictions", "header", "yes", "values", "--no-header", ("--header",)),
        Decision("predictions", "label column", "y", "name", "--column label=NAME"),
        Decision("", "classes", "3", "values", "--classes FILE"),
    ]
    result = street(run=Run(inputs=[Input("masks.parquet")], reading=decisions), **changes)
    result.doubt(Doubt("header", "Line 1 may be data.", "--no-header"))
    return result


def named(names):
    """A result with these names wherever users' text can appear."""
    count = len(names)
    rows = [{"id": i, "name": name, "iou": (i * 37 % count) / count} for i, name in enumerate(names)]
    confusions = [
        {
            "label": i,
            "label_name": name,
            "prediction": (i + 1) % count,
            "prediction_name": names[(i + 1) % count],
        }
        | {"count": count - i}
        for i, name in enumerate(names)
    ]
    curves = [row | {"recall": [0, 0.5, 1], "precision": [1, row["iou"], 0]} for row in rows]
    few = names[:20]
    return street(
        per_class=rows,
        tables={
            "confusions": confusions,
            "pr_curves": curves,
            "worst_images": [{"id": name} for name in few],
        },
        slices=[Slice(few[0], name, {"miou": 0.5}, {"images": 1}) for name in few],
        gates=[Gate(f"iou[{name}]", "min", 0.9, 0.5, False) for name in few],
        warnings=[f"About {name}" for name in few],
        run=Run(inputs=[Input(name, {"label": name}) for name in few]),
    )


def run_of(result, name="streets", error="masks/a.png: not a PNG file."):
    jobs = [
        JobResult(name=name, command=result.command, exit_code=0 if result.passed else 3, result=result),
        JobResult(name="broken", command="mean-iou", exit_code=2, error=error),
    ]
    return RunResult(exit_code=2, jobs=jobs)


def hostile_run():
    return run_of(named(list(HOSTILE)), name=" ".join(HOSTILE), error=" ".join(HOSTILE))


def comparison():
    row = {"metric": "top1", "a": 0.76, "b": 0.75, "difference": -0.01, "low": -0.012, "high": -0.008}
    return Result(
        command="compare",
        metrics={"top1": -0.01},
        intervals={"top1": Interval(-0.012, -0.008, 0.95, "bootstrap")},
        tables={"differences": [row | {"p_value": 1.7e-40}]},
        gates=[Gate("top1", "not_worse", 0.05, -0.01, False)],
    )
