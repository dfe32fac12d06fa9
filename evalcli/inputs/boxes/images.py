"""The images of boxes: matching one input's to another's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evalcli.errors import InputError, examples, nearest
from evalcli.inputs.boxes.grouping import ImageId, image_id
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.inputs.boxes.per_image import values_of
from evalcli.inputs.reading import Resolver
from evalcli.inputs.spellings import Match, barest, match_names, note_match
from evalcli.ragged import Array, Strings

Image = Mapping[str, Any]  # COCO's keys: an id, and perhaps a file_name, a width, a height and more


def _spelt(images: Sequence[Image], key: str) -> list[str]:
    values = [image.get(key, "") for image in images]
    if {int, str}.issuperset(map(type, values)):
        return list(map(str, values))
    return ["" if value is None else str(image_id(value)) for value in values]


def find_images(ids: Sequence[ImageId], images: Sequence[Image], keys: Sequence[str]) -> tuple[str, Match]:
    """The key of the images that pairs the most ids, in the plainest spelling, and the pairs."""
    names, best = list(map(str, ids)), None
    for key in keys:
        match = match_names(names, _spelt(images, key))
        if best is None or (match.found, -match.way) > (best[1].found, -best[1].way):
            best = key, match
        if match.found == len(names) and (not match.way or key == "file_name"):
            break
    assert best
    return best


def find_listed(images: Sequence[Image], listed: Sequence[Image], keys: Sequence[str]) -> Array:
    """Each image's place among others or -1, by whichever of its `keys` finds the most, or the first."""
    spellings = ([image.get(key) or image["id"] for image in images] for key in keys)
    matches = (find_images(ids, listed, ["id", "file_name"])[1] for ids in spellings)
    return max(matches, key=lambda match: match.found).places


def images_of(boxes: BoxSide) -> tuple[list[Image], Array]:
    """The images that an input declares, or else those that it has, with each one's number in it or -1."""
    declared = dict(zip(_spelt(boxes.images, "id"), boxes.images, strict=True))
    ids = boxes.grouping.ids
    if not declared:
        return [{"id": key} for key in ids], np.arange(len(ids))
    numbers = {str(key): number for number, key in enumerate(ids)}
    if unknown := [ids[number] for key, number in numbers.items() if key not in declared]:
        raise InputError(
            f"{boxes.file.name}: annotations have image ids that its 'images' lack: {examples(unknown)}."
        )
    return list(declared.values()), np.array([numbers.get(key, -1) for key in declared])


def pair_all(
    resolver: Resolver, models: Sequence[BoxSide], truth: BoxSide | None
) -> tuple[list[Image], list[Array], Array]:
    """All the images in order, for each input their numbers in it or -1, and flags for those of the truth."""
    images, theirs = images_of(truth or models[0])
    known, added, paired = len(images), dict[str, int](), []
    for found in models if truth else models[1:]:
        ids = found.grouping.ids
        places = (
            _pair_images(resolver, found, truth, images[:known])
            if truth
            else _pair_models(resolver, found, images)
        )
        for number in np.flatnonzero((places < 0) & (found.grouping.counts > 0)).tolist():
            places[number] = added.setdefault(str(ids[number]), len(images))
            images += [{"id": ids[number]}] if places[number] == len(images) else []
        paired.append(places)
    numbers = [np.full(len(images), -1) for _ in paired]
    for own, places in zip(numbers, paired, strict=True):
        own[places[places >= 0]] = np.flatnonzero(places >= 0)
    numbers.insert(len(numbers) if truth else 0, np.append(theirs, np.full(len(images) - known, -1)))
    beyond = max(len(images), len(models[0].grouping.ids)) + 1
    order = np.argsort(numbers[0] % beyond, kind="stable")  # those without boxes go last
    return [images[place] for place in order], [own[order] for own in numbers], order < known


def only_listed(
    resolver: Resolver, owner: BoxSide, images: list[Image], numbers: list[Array], labelled: Array
) -> tuple[list[Image], list[Array], Array]:
    """What `pair_all` gives, for the images of any --ids. `owner` is the truth, or without one a model."""
    if not (listed := resolver.take_listed()):
        return images, numbers, labelled
    keys = ("id", "file_name") if any("file_name" in image for image in images) else ("id",)
    places = listed.places(*(Strings.of(_spelt(images, key)) for key in keys))
    is_complete = owner.truth and owner.lists_images
    places = np.where(labelled[places], places, -1) if is_complete and images else places
    empty = places < 0
    if is_complete or (owner.truth and owner.origin != "file") or empty.all():
        listed.require(places, owner.file.name, Strings.of(_spelt(images[:4], "id")))
    kept, others = np.unique(places[~empty]), [listed.names[at] for at in np.flatnonzero(empty).tolist()]
    if others:
        message = f"{len(others):,} listed images are in no input, and were scored as having no boxes"
        resolver.warnings.append(f"{message}: {examples(others)}.")
    none = np.full(len(others), -1)
    images = [*(images[at] for at in kept), *({"id": name} for name in others)]
    return images, [np.append(own[kept], none) for own in numbers], np.append(labelled[kept], none >= 0)


def _pair_models(resolver: Resolver, found: BoxSide, images: Sequence[Image]) -> Array:
    """The place of each of a model's images among those of the models before it, or -1."""
    ids = found.grouping.ids
    key, match = find_images(ids, images, ["id", "file_name"])
    note_match(resolver, match, list(map(str, ids)), _spelt(images, key), "--column image=NAME")
    if found.origin == "position" and len(ids) != len(images) and found.table.count_rows():
        fault = f"has {len(ids):,} images without ids, and the models before it {len(images):,}"
        raise InputError(f"{found.file.name} {fault}; paired by position, they must be as many.")
    named = _by_file_name(found, images)
    if named is not None and ((named >= 0) & (named != match.places)).any():
        fault = f"{found.file.name} and the first model number their images differently"
        if (named < 0).any():
            raise InputError(f"{fault}, and list other files. Give all the images with --labels.")
        resolver.decide(found.name, "pairing", "by the file_name of both", "file", "--column image=NAME")
        resolver.warnings.append(f"{fault}, so file_name paired them.")
        return named
    return match.places


def _pair_images(resolver: Resolver, detections: BoxSide, truth: BoxSide, images: Sequence[Image]) -> Array:
    """The place of each of the detections' images among the truth's, or -1."""
    ids, names = detections.grouping.ids, (detections.file.name, truth.file.name)
    theirs = [image["id"] for image in images]
    if (listed := _pair_lists(resolver, detections, truth)) is not None:
        return listed
    if truth.image_key and not any(truth.image_key in image for image in images):
        hint = nearest(truth.image_key, [*truth.file.fields, *images[0]])
        raise InputError(f"{names[1]}: no column {truth.image_key!r} for --labels-column image. {hint}")
    are_files = detections.origin == "file" and not any(isinstance(key, str) for key in theirs[:1])
    keys = [truth.image_key] if truth.image_key else ["file_name", "id"] if are_files else ["id", "file_name"]
    key, match = find_images(ids, images, keys)
    places, overrule = match.places, "--labels-column image=NAME"
    pin = truth.side.asking("image", key) * bool(truth.images)
    resolver.decide(
        "", "pairing", f"by the images' {key}", "flag" if truth.image_key else "values", overrule, pin
    )
    named = None if truth.image_key else _by_file_name(detections, images)
    if named is not None and (named >= 0).all() and (named != places).any():
        resolver.decide("", "pairing", "by the file_name of both", "file", overrule)
        message = f"{names[0]} and {names[1]} number their images differently, so file_name paired them."
        resolver.warnings.append(message)
        return named
    note_match(resolver, match, list(map(str, ids)), _spelt(images, key), overrule)
    if key == "id" and not truth.image_key:
        _doubt_numbered_files(resolver, ids, images, places)
    if detections.origin == "position" and not all(key in ids for key in theirs):
        if len(ids) != len(images):
            raise InputError(
                f"{names[0]} has {len(ids):,} images without ids and {names[1]} has {len(images):,}; "
                "paired by position, they must be as many. If a column holds ids, pass --column image=NAME."
            )
        resolver.decide("", "pairing", "by position", "default", "--column image=NAME")
        if len(ids) > 1 and "image" not in detections.side.overrides:
            message = (
                "The detections have no image ids, so they were paired with the labels' images by position."
            )
            resolver.doubt("row-order", f"{message} If that is right,", "--column image=none")
        return np.arange(len(ids))
    unknown = [ids[at] for at in np.flatnonzero((places < 0) & (detections.grouping.counts > 0)).tolist()]
    if resolver.listed and (places >= 0).any():  # the list says which of them count
        wanted, bare = set(barest(resolver.listed.names)), barest(list(map(str, unknown)))
        unknown = [key for key, name in zip(unknown, bare, strict=True) if name in wanted]
    if not unknown:
        return places
    advice = _data_set_advice(theirs, unknown) if truth.pictures else ""
    if (places < 0).all():
        raise InputError(
            f"The image ids do not meet: {names[0]} has {examples(unknown, 3)}, but {names[1]} has "
            f"{examples(theirs, 3) or 'none'}. If other columns hold them, "
            f"pass --column image=NAME or --labels-column image=NAME.{advice}"
        )
    if truth.lists_images:
        raise InputError(
            f"{names[0]}: {len(unknown):,} of its {len(ids):,} image ids are not in {names[1]}: "
            f"{examples(unknown)}. Expected only the labels' images, with those that have no objects."
            + advice
        )
    resolver.warnings.append(
        f"{len(unknown):,} images have detections but are not in the labels, and were scored as having no "
        f"objects: {examples(sorted(unknown, key=str))}."
    )
    return places


def _data_set_advice(ids: Sequence[ImageId], unknown: Sequence[ImageId]) -> str:
    stems = set(barest(list(map(str, unknown))))
    if clash := [key for key, stem in zip(ids, barest(list(map(str, ids))), strict=True) if stem in stems]:
        return f" A run cannot tell apart images of one name, such as {examples(clash)}: rename them."
    return " If the run was on another split, pass --split."


def _pair_lists(resolver: Resolver, detections: BoxSide, truth: BoxSide) -> Array | None:
    """By position, if both are Python lists with an item for each image, and ids do not pair them."""
    both = detections, truth
    are_lists = all(isinstance(resolver.sources[each.name], list | tuple) and each.nested for each in both)
    if not are_lists or "position" not in (detections.origin, truth.origin):
        return None
    ids, theirs = (list(map(str, each.grouping.ids)) for each in both)
    by_id, counts = match_names(ids, theirs), [each.file.count_rows() for each in both]
    meet, named = by_id.found == len(ids), detections if detections.origin == "column" else truth
    if meet and counts[0] == counts[1] and (by_id.places != np.arange(len(ids))).any():
        message = f"Only the {named.name} have image ids, which could be the positions in the other list."
        used = "Those paired them" if named is detections else "They were not used"
        resolver.doubt(
            "row-order", f"{message} {used}. For lists in one order,", f"{named.side.flag} image=none"
        )
    if meet and named is detections:
        return None
    if counts[0] != counts[1]:
        raise InputError(
            f"The detections list {counts[0]:,} images and the labels {counts[1]:,}; paired by position, "
            "they must be as many. Give an image without boxes an empty item, or both lists an image_id."
        )
    if len(named.grouping.ids) != counts[0]:
        message = f"An image id occurs twice in the {named.name}, which are paired by position."
        raise InputError(f"{message} To leave the ids out, pass {named.side.flag} image=none.")
    resolver.decide("", "pairing", "by position", "file", "--column image=NAME")
    return np.arange(counts[0])


def _by_file_name(detections: BoxSide, images: Sequence[Image]) -> Array | None:
    """For detections that name each image's file beside its id: the places of those files, or -1."""
    side, ids = detections.side, detections.grouping.ids
    if detections.origin != "column" or "image" in side.overrides or not any(_spelt(images[:1], "file_name")):
        return None
    own = dict(zip(_spelt(detections.images, "id"), _spelt(detections.images, "file_name"), strict=True))
    names = [own.get(str(key), "") for key in ids]
    if not own and (field := side.named("file_name")) and field in side.free() and not field.shape:
        names = [name or "" for name in values_of(detections, field.name, f"column {field.name!r}")]
    return match_names(names, _spelt(images, "file_name")).places if all(names) else None


def _doubt_numbered_files(
    resolver: Resolver, ids: Sequence[ImageId], images: Sequence[Image], places: Array
) -> None:
    """Some tools number an image by its file's name, whatever id the labels give it."""
    some = [*images[:8], *images[-8:]]
    numbers = zip(barest(_spelt(some, "file_name")), _spelt(some, "id"), strict=True)
    if any(number.isdecimal() and number != id for number, id in numbers):
        other = find_images(ids, images, ["file_name"])[1].places
        if (other >= 0).all() and (other != places).any():
            message = "AP is low, and the image ids also fit the numbers in the labels' file names."
            remedy = "--labels-column image=file_name"
            resolver.doubt("image-ids", f"{message} If they are those,", remedy, "poor")
