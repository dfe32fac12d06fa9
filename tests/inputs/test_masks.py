"""The same three masks, in each layout that people save."""

import io
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from sklearn.metrics import jaccard_score

from evalcli import InputError, mean_iou

RNG = np.random.default_rng(0)
TRUE = RNG.integers(4, size=(3, 5, 7), dtype=np.uint8)
GUESS = np.where(RNG.random(TRUE.shape) < 0.3, 0, TRUE)
LAST = (np.eye(4)[GUESS] + RNG.random((*GUESS.shape, 4)) - 5).astype(np.float32)
FIRST = np.moveaxis(LAST, -1, 1)
COLOURS = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0], [128, 128, 0]], np.uint8)  # VOC's first
CITIES = ["bonn_000000_000019", "bonn_000001_000019", "bad-honnef_000000_000019"]


class Saver:
    def __init__(self, folder):
        self.paths = (folder / str(index) for index in count())

    def files(self, masks, pattern="{}.png", names="abc", folder=None):
        folder = folder or next(self.paths)
        for name, mask in zip(names, masks, strict=False):
            path = folder / pattern.format(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix == ".npz":
                np.savez_compressed(path, **(mask if isinstance(mask, dict) else {"mask": mask}))
            elif path.suffix == ".npy":
                np.save(path, mask)
            else:
                (mask if isinstance(mask, Image.Image) else Image.fromarray(mask)).save(path)
        return folder

    def npy(self, array):
        return self.files([array], "{}.npy") / "a.npy"

    def parquet(self, **columns):
        path = next(self.paths).with_suffix(".parquet")
        pq.write_table(pa.table(columns), path)
        return path


@pytest.fixture
def save(tmp_path):
    return Saver(tmp_path)


def encoded(masks, paths=(None,) * 3):
    """As a Hugging Face data set stores images."""
    rows = []
    for mask, path in zip(masks, paths, strict=True):
        Image.fromarray(mask).save(file := io.BytesIO(), "PNG")
        rows.append({"bytes": file.getvalue(), "path": path})
    return pa.array(rows, pa.struct({"bytes": pa.binary(), "path": pa.string()}))


def paletted(mask, colours):
    image = Image.fromarray(mask)
    image.putpalette(colours.tobytes())
    return image


def together(**sides):
    return [dict(zip(sides, masks, strict=True)) for masks in zip(*sides.values(), strict=True)]


LAYOUTS = {
    "arrays": lambda save: (GUESS, TRUE),
    "lists of arrays": lambda save: (list(GUESS), TRUE.tolist()),
    "Pillow images": lambda save: (list(map(Image.fromarray, GUESS)), TRUE),
    "other types": lambda save: (save.npy(GUESS.astype("f2")), save.npy(np.asfortranarray(TRUE, ">u8"))),
    "axes of size 1": lambda save: (save.npy(GUESS[:, None]), save.npy(TRUE[..., None])),
    "logits, classes first": lambda save: (save.npy(FIRST), save.npy(TRUE)),
    "logits, classes last": lambda save: (save.npy(LAST), save.files(TRUE)),
    "one-hot": lambda save: (np.eye(4, dtype="u1")[GUESS], np.eye(4, dtype="u1")[TRUE]),
    "logits and one-hot": lambda save: (FIRST, np.moveaxis(np.eye(4)[TRUE], -1, 1)),
    "one-hot, a .npy each": lambda save: tuple(
        save.files(np.eye(4, dtype="u1")[side], "{}.npy") for side in (GUESS, TRUE)
    ),
    "logits and one-hot, a .npy each": lambda save: (
        save.files(FIRST, "{}.npy"),
        save.files(np.moveaxis(np.eye(4)[TRUE], -1, 1), "{}.npy"),
    ),
    "a folder for each image": lambda save: (save.files(GUESS, "{}/pred.png"), save.files(TRUE, "{}/gt.png")),
    "letters before the numbers": lambda save: (
        save.files(GUESS, "pred{}.png", ["10", "2", "1"]),
        save.files(TRUE, "mask{}.png", ["010", "002", "001"]),
    ),
    "PNG": lambda save: (save.files(GUESS), save.files(TRUE.astype(np.uint16))),
    "palette": lambda save: (save.files([paletted(mask, COLOURS[::-1]) for mask in GUESS]), save.files(TRUE)),
    "grey as RGB": lambda save: (save.files(np.stack([GUESS] * 3, -1)), save.files(TRUE)),
    "TIFF and BMP": lambda save: (save.files(GUESS, "{}.tif"), save.files(TRUE, "{}.BMP")),
    "nested": lambda save: (save.files(GUESS, "{0}/{0}.png"), save.files(TRUE)),
    "one name in each folder": lambda save: (save.files(GUESS, "{}/0.png"), save.files(TRUE, "{}/0.png")),
    "words around the names": lambda save: (save.files(GUESS, "pred_{}.png"), save.files(TRUE, "{}_gt.png")),
    "leading zeros": lambda save: (
        save.files(GUESS, names=["10", "2", "1"]),
        save.files(TRUE, names=["010", "002", "001"]),
    ),
    "two globs of one folder": lambda save: (
        (folder := save.files(GUESS, "{}_pred.png")) / "*_pred.png",
        save.files(TRUE, "{}_mask.png", folder=folder) / "*_mask.png",
    ),
    "a .npy each": lambda save: (save.files(GUESS, "{}.npy"), save.files(TRUE, "{}.npy")),
    "a .npz of logits each": lambda save: (save.files(FIRST[:, None], "{}.npz"), save.files(TRUE)),
    "a .npz with both": lambda save: (save.files(together(logits=FIRST, gt=TRUE), "{}.npz"), None),
    "a member of each .npz": lambda save: (
        f"{save.files(together(x=TRUE, y=GUESS), '{}.npz')}:y",
        save.files(TRUE),
    ),
    "a .npy each and a stack": lambda save: (save.files(GUESS, "{}.npy", [1, 2, 10]), save.npy(TRUE)),
    "batches": lambda save: tuple(save.files([side[:2], side[2:]], "{}.npy") for side in (GUESS, TRUE)),
    "batches and PNG": lambda save: (save.files([GUESS[:2], GUESS[2:]], "{}.npy", "01"), save.files(TRUE)),
    "Parquet lists": lambda save: (save.parquet(pred=GUESS.tolist(), label=TRUE.tolist()), None),
    "flat lists with ids": lambda save: (
        save.parquet(id=list("cba"), mask=GUESS[::-1].reshape(3, -1).tolist()),
        save.files(TRUE),
    ),
    "Hugging Face": lambda save: (
        save.parquet(image=encoded(TRUE), prediction=encoded(GUESS), annotation=encoded(TRUE)),
        None,
    ),
    "Hugging Face, by the masks' names": lambda save: (
        save.parquet(mask=encoded(GUESS[::-1], ["c.png", "b.png", "a.png"])),
        save.parquet(image=encoded(TRUE), label=encoded(TRUE, ["a.png", "b.png", "c.png"])),
    ),
    "Hugging Face, by the photos' names": lambda save: (
        save.files(GUESS),
        save.parquet(image=encoded(TRUE, ["c.jpg", "b.jpg", "a.jpg"]), label=encoded(TRUE[::-1])),
    ),
}


def check(result, images=3, true=TRUE, guess=GUESS):
    assert result.counts == {"images": images, "pixels": true.size, "ignored": 0}
    expected = jaccard_score(true.ravel(), guess.ravel(), average=None)
    assert [row["iou"] for row in result.per_class[:4]] == pytest.approx(expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(save, layout):
    check(mean_iou(*LAYOUTS[layout](save), num_classes=4))


@pytest.mark.parametrize(
    "guess", [GUESS[0], GUESS[:1], FIRST[0], FIRST[:1], LAST[0]], ids=lambda array: str(array.shape)
)
def test_a_matrix_is_one_image(save, guess):
    for labels in (TRUE[0], save.files(TRUE) / "a.png"):
        check(mean_iou(save.npy(guess), labels, num_classes=4), 1, TRUE[0], GUESS[0])


def test_images_of_different_sizes(save):
    true, guess = ([side[0], side[1, :2]] for side in (TRUE, GUESS))
    for sides in [(guess, true), (save.files(guess, "{}.npy"), save.files(true, "{}.npy"))]:
        check(mean_iou(*sides, num_classes=4), 2, np.concatenate(true), np.concatenate(guess))


@pytest.mark.parametrize("settings", [{"preset": "voc"}, {"palette": "voc"}, {"palette": COLOURS}])
def test_colours(save, settings):
    settings = settings if "preset" in settings else settings | {"num_classes": 4}
    reordered = [paletted(3 - mask, COLOURS[::-1]) for mask in GUESS]
    for guess in (save.files(COLOURS[GUESS]), save.files(reordered), COLOURS[GUESS], save.files(GUESS)):
        check(mean_iou(guess, save.files(COLOURS[TRUE]), **settings))
    check(mean_iou(save.files(COLOURS[GUESS], "{}.npy"), save.files(COLOURS[TRUE], "{}.npy"), **settings))
    check(mean_iou(COLOURS[GUESS].astype(int), TRUE, **settings))


@pytest.mark.parametrize("axis", [0, 2])
def test_a_one_hot_image_is_not_a_stack(save, axis):
    guess, true = (np.moveaxis(np.eye(4)[side[0]], 2, axis) for side in (GUESS, TRUE))
    for sides in [(guess, true), (save.npy(guess), save.npy(true)), (GUESS[0], true)]:
        check(mean_iou(*sides, num_classes=4), 1, TRUE[0], GUESS[0])


def test_three_channels_are_not_taken_for_three_classes():
    true, guess = TRUE % 3, GUESS % 3
    colours = np.uint8([[9, 0, 0], [0, 9, 0], [0, 0, 9]])[guess]
    with pytest.raises(InputError, match=r"--palette.*--class-axis last"):
        mean_iou(colours, true, num_classes=3)
    check(mean_iou(colours, true, num_classes=3, class_axis="last"), 3, true, guess)
    check(mean_iou(np.stack([guess] * 3, -1), true, num_classes=3), 3, true, guess)


def test_channels_that_are_not_one_hot_are_refused():
    several = np.stack([TRUE > 0, TRUE > 1, TRUE > 2], 1)
    with pytest.raises(InputError, match=r"row 0: .* is not one-hot.*--class-axis none"):
        mean_iou(several, several, num_classes=3)
    assert mean_iou(several, several, num_classes=3, class_axis="none").counts["pixels"] == several.size
    few = np.stack([TRUE == 3, TRUE > 3, TRUE > 3], 1)
    assert mean_iou(few, few, num_classes=3, class_axis="first").counts["pixels"] == (TRUE == 3).sum()


def test_a_gif_keeps_its_values_when_its_palette_is_packed(save):
    assert mean_iou(save.files(2 * TRUE, "{}.gif"), 2 * TRUE, num_classes=7).metrics["miou"] == 1


@pytest.mark.parametrize("kinds", [["labelIds"], ["labelTrainIds"], ["labelIds", "labelTrainIds"]])
def test_cityscapes_as_it_is_unpacked(save, kinds):
    label_ids, names = np.array([7, 8, 11, 12], np.uint8), [f"{name[:-14]}/{name}" for name in CITIES]
    truth = save.files(COLOURS[TRUE], "{}_gtFine_color.png", names)
    (truth / f"{names[0]}_gtFine_polygons.json").write_text("{}")
    for kind in ("instanceIds", *kinds):
        masks = TRUE if kind == "labelTrainIds" else label_ids[TRUE]
        save.files(masks, f"{{}}_gtFine_{kind}.png", names, truth)
    check(mean_iou(save.files(GUESS, "{}_leftImg8bit.png", CITIES), truth, preset="cityscapes"))
    submitted = save.files(label_ids[GUESS], "{}.png", CITIES)
    check(mean_iou(submitted, truth, preset="cityscapes", prediction_ids="dataset"))


def spoilt(array, value):
    array = array.astype(np.result_type(array, np.min_scalar_type(value)))
    array[1, 2, 3] = value
    return array


FAULTS = {
    r"1 of 3 masks have no partner in .*/c.png": lambda save: (save.files(GUESS[:2]), save.files(TRUE)),
    r"1 of 3 masks have no partner in .*/d.npy": lambda save: (
        save.files(GUESS, "{}.npy", "abd"),
        save.files(TRUE, "{}.npy"),
    ),
    r"1 of 2 masks have no partner": lambda save: (
        save.files([GUESS, GUESS], "{}.npy", "ac"),
        save.files([TRUE, TRUE], "{}.npy"),
    ),
    r"a.npy has 1 rows but .*a.npy has 2": lambda save: (
        save.files([GUESS[:1], GUESS[1:]], "{}.npy"),
        save.files([TRUE[:2], TRUE[2:]], "{}.npy"),
    ),
    r"have one name": lambda save: (save.files(GUESS, "{}.tif", folder=save.files(GUESS)), save.files(TRUE)),
    r"a.png has shape \(4, 7\) but .*a.png has \(5, 7\)": lambda save: (
        save.files(GUESS[:, :4]),
        save.files(TRUE),
    ),
    r"has shape \(7, 5\) but .* has \(5, 7\)": lambda save: (GUESS.swapaxes(1, 2), TRUE),
    r"has 2 rows but .* has 3": lambda save: (save.npy(GUESS[:2]), save.files(TRUE)),
    r"has 3 classes, not 4": lambda save: (FIRST[:, :3], TRUE),
    r"--class-axis": lambda save: (np.zeros((2, 4, 4, 4)), TRUE[:2, :4, :4]),
    r"row 1: a logit is NaN": lambda save: (spoilt(FIRST, np.nan), TRUE),
    r"row 1: the prediction 0.5 is not a class id": lambda save: (spoilt(GUESS, 0.5), TRUE),
    r"row 1: the label nan is not": lambda save: (GUESS, spoilt(TRUE, np.nan)),
    r"b.png: a prediction is 4; .* 0 to 3": lambda save: (save.files(spoilt(GUESS, 4)), save.files(TRUE)),
    r"row 1: a label is -1; .*--ignore-index -1": lambda save: (GUESS, spoilt(TRUE, -1)),
    r"a.jpg is compressed as JPEG": lambda save: (save.files(GUESS, "{}.jpg"), save.files(TRUE)),
    r"colour mask.*--palette": lambda save: (save.files(COLOURS[GUESS]), save.files(TRUE)),
    r"row 1: the label mask is null": lambda save: (
        GUESS,
        save.parquet(label=[TRUE[0].tolist(), None, None]),
    ),
    r"holds no labels. Give their folder": lambda save: (save.files(GUESS), None),
    r"holds no labels. Give their file": lambda save: (save.npy(GUESS), None),
    r"has no rows": lambda save: (save.npy(GUESS[:0]), save.npy(TRUE[:0])),
    r"no pixels": lambda save: (GUESS[:, :0], TRUE[:, :0]),
    r"nothing to score": lambda save: (GUESS, np.full_like(TRUE, 255)),
}


@pytest.mark.parametrize("message", FAULTS)
def test_bad_input_is_refused_and_writes_nothing(save, tmp_path, message):
    with pytest.raises(InputError, match=message):
        mean_iou(*FAULTS[message](save), num_classes=4, output=tmp_path / "images.csv")
    assert not list(tmp_path.glob("*images*"))


def test_an_unknown_colour_is_named_with_its_pixel(save):
    with pytest.raises(
        InputError, match=r"b.png, pixel \(2, 3\): the colour \(9, 9, 9\) is not in the palette"
    ):
        mean_iou(save.files(spoilt(COLOURS[GUESS], 9)), save.files(TRUE), preset="voc")
