"""What a data.yaml declares: the classes, and the images of a split. `download` is not read."""

import os
import re
from typing import NamedTuple

from evalcli import limits
from evalcli.doubts import doubt
from evalcli.errors import InputError, examples, shorten
from evalcli.formats.listing import pictures_under
from evalcli.formats.location import Location
from evalcli.formats.registry import PICTURES
from evalcli.formats.runs import SPLITS
from evalcli.formats.text.class_names import names_in_yaml
from evalcli.formats.text.decoding import read_text
from evalcli.formats.text.yaml import Keys, read_yaml
from evalcli.result import Doubt
from evalcli.urls import real_path, tidy


class Split(NamedTuple):
    images: dict[Location, str]  # with the line that brings in each
    parts: dict[Location, list[Location]]  # the images of each folder or list that it names


class Manifest:
    def __init__(self, file: Location) -> None:
        self.file, self.document = file, read_yaml(file)
        self.doubts: list[Doubt] = []
        if not isinstance(self.document.value, dict):
            raise InputError(f"{file} is not a YOLO data set; expected keys such as names and val.")
        self.values = {
            key: value for key, value in self.document.value.items() if value not in (None, "", [])
        }

    def where(self, *keys: str | int) -> str:
        return f"{self.file}, line {self.document.lines[keys]}"

    def classes(self) -> list[str]:
        given = self.values.get("nc")
        count = int(str(given)) if re.fullmatch("[0-9]{1,9}", str(given)) else None
        if given is not None and not 0 < (count or 0) <= limits.CLASSES:
            raise InputError(f"{self.where('nc')}: nc is {given!r}; expected the number of classes.")
        if "names" not in self.values:
            if count is None:
                raise InputError(f"{self.file} has neither names nor nc, so it is not a YOLO data set.")
            return [f"class_{index}" for index in range(count)]
        names = names_in_yaml(self.document, self.where("names"), ("names",))
        if count not in (None, len(names)):
            raise InputError(f"{self.where('nc')}: nc is {count}, but there are {len(names):,} names.")
        return names

    def keypoint_shape(self) -> tuple[int, int]:
        """How many points follow each box, and how many numbers each has."""
        shape = self.values.get("kpt_shape", [0, 2])
        if not (isinstance(shape, list) and [*map(type, shape)] == [int, int] and min(shape) >= 0):
            raise InputError(f"{self.where('kpt_shape')}: kpt_shape is {shape!r}; expected such as [17, 3].")
        limits.check(shape[0], limits.KEYPOINTS, "keypoints", self.file)
        return shape[0], shape[1]

    def keypoint_names(self, points: int) -> list[str]:
        """Those of the first class that names them all."""
        by_class = self.values.get("kpt_names")
        lists = by_class.values() if isinstance(by_class, dict) else [by_class]
        return next(
            (list(map(str, own)) for own in lists if isinstance(own, list) and len(own) == points), []
        )

    def sigmas(self, points: int) -> list[float]:
        sigmas = self.values.get("kpt_oks_sigmas", [])
        sound = isinstance(sigmas, list) and all(
            type(each) in (int, float) and 0 < each <= 1 for each in sigmas
        )
        if not sound or len(sigmas) not in (0, points):
            found = f"kpt_oks_sigmas is {shorten(repr(sigmas))}"
            expected = f"one above 0 and at most 1 for each of the {points} keypoints of kpt_shape"
            raise InputError(f"{self.where('kpt_oks_sigmas')}: {found}; expected {expected}.")
        return list(map(float, sigmas))

    def split(self, name: str) -> Split:
        aliases = ["valid", "validation"] if name == "val" else []
        key = next((key for key in (name, *aliases) if key in self.values), None)
        if key is None or key in ("path", "names", "nc", "download"):
            has = [f"{key} (line {self.document.lines[key,]})" for key in SPLITS if key in self.values]
            place = self.where(name) if (name,) in self.document.lines else self.file
            advice = f"Choose with --split from {', '.join(has)}." if has else f"Add `{name}: images/{name}`."
            raise InputError(f"{place}: no images are given for the split {name!r}. {advice}")
        listed = self.values[key]
        entries: list[Keys] = (
            [(key, at) for at in range(len(listed))] if isinstance(listed, list) else [(key,)]
        )
        split = Split({}, {})
        for keys, source in zip(entries, map(self._source, entries), strict=True):
            if source.is_folder():
                own = dict.fromkeys(filter(_is_image, pictures_under(source)), self.where(*keys))
            else:
                own = self._listed(source)
            split.images.update(own)
            split.parts[source] = list(own)
        if not split.images:
            raise InputError(f"{self.where(key)}: {examples(map(str, split.parts))} holds no images.")
        return split

    def _roots(self) -> list[Location]:
        """Where Ultralytics would look, then the file's own folder, for a data set that was moved."""
        if "path" not in self.values:
            return [self.file.parent]
        path = self._path(("path",))
        if self.file.url:  # whose data set is no local folder
            return [self.file.parent.child(path), self.file.parent][os.path.isabs(path) :]
        here = [
            Location(name, self.file.base or os.getcwd()) for name in (path, os.path.join("datasets", path))
        ]
        return [*here, self.file.parent.child(path), self.file.parent]

    def _source(self, keys: Keys) -> Location:
        path = self._path(keys)
        names = [path, path.removeprefix("../")]  # Roboflow writes ../valid/images for valid/images
        tried = list(dict.fromkeys(_tidy(root.child(name)) for root in self._roots() for name in names))
        if found := [source for source in tried if source.exists()]:
            others = [each for each in found if real_path(each.path) != real_path(found[0].path)]
            if others and not os.path.isabs(str(self.values.get("path", os.sep))):
                message = f"{self.where(*keys)} could mean {others[0]} as well as {found[0]}, which was read."
                self.doubts.append(doubt("data-set", f"{message} Make `path` absolute, or leave it out."))
            return found[0]
        places = ", ".join(dict.fromkeys(map(str, tried)))
        raise InputError(
            f"{self.where(*keys)}: no folder or list of images at {places}. Nothing is downloaded."
        )

    def _path(self, keys: Keys) -> str:
        if keys not in self.document.texts:
            raise InputError(f"{self.where(*keys)}: expected the path of a folder, or of a list of images.")
        return _portable(self.document.texts[keys])

    def _listed(self, file: Location) -> dict[Location, str]:
        """`./` means beside the list. Any other relative path is tried from the working folder first."""
        images = {}
        for number, line in enumerate(read_text(file, limits.TEXT_FILE_BYTES).split("\n"), 1):
            name, where = _portable(line), f"{file}, line {number}"
            if not name or name.startswith("#"):
                continue
            folders = [Location("", file.base or os.getcwd())] * (not (file.url or name.startswith("./")))
            folders.append(file.parent)
            tried = [_tidy(folder.child(name)) for folder in folders]
            if not _is_image(tried[0]):
                raise InputError(f"{where}: {name!r} is not named as an image is, such as a.jpg.")
            if not (image := next((each for each in tried if each.is_file()), None)):
                raise InputError(f"{where}: no image at {' or '.join(dict.fromkeys(map(str, tried)))}.")
            images[image] = where
        return images


def label_file(image: Location, folder: str | None) -> Location:
    """With labels in place of the last `folder` in its path. Without one, it lies beside the image."""
    for path in (image.name, image.absolute):
        *folders, name = path.split(os.sep)
        if folder in folders:
            folders[len(folders) - 1 - folders[::-1].index(folder)] = "labels"
            image = image._replace(name=os.sep.join([*folders, name]))
            break
    return image._replace(name=os.path.splitext(image.name)[0] + ".txt")


def _is_image(file: Location) -> bool:
    return file.ending in PICTURES and file.ending != ".gif"


def _portable(path: str) -> str:
    return os.path.expanduser(path.strip().replace("\\", "/"))


def _tidy(path: Location) -> Location:
    return path._replace(name=tidy(path.name))
