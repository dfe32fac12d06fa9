"""Inputs in COCO's panoptic format: opening them, and finding their PNGs."""

from evalcli.errors import InputError
from evalcli.formats.location import Location, without_ending
from evalcli.formats.panoptic import PNG, SEGMENTS, PanopticTable, is_panoptic_value
from evalcli.formats.registry import choose
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Side
from evalcli.options import flag


def open_document(resolver: Resolver, name: str, role: str) -> Side | None:
    """The setting `name`, unless it holds arrays."""
    table = None
    if listing := resolver.listing(name):
        format = choose(listing, resolver.request(name, "segments", "images"))[0]
        if format.content == "images":
            raise InputError(
                f"{listing.source} holds pictures alone. Give the JSON that lists their segments, and this "
                f"folder with --{role}-folder."
            )
        if format.content == "segments":
            table = resolver.open(name, "segments")
        elif listing.files[0].ending == ".json" and "format" not in resolver.given(name):
            fault = "has no `segments_info`" if listing.files[0].size() else "is empty"
            raise InputError(
                f"{listing.files[0]} {fault}; expected COCO's panoptic format, with an "
                "annotation for each image. Boxes and instance masks are scored by mean-ap."
            )
    elif is_panoptic_value(resolver.sources[name]):
        table = resolver.tables[name] = PanopticTable.of(resolver.sources[name], name)
    if table is None:
        if resolver.sources[f"{role}_folder"] is not None:
            raise InputError(f"--{role}-folder goes with a panoptic JSON, but the {name} are arrays.")
        return None
    side = resolver.side(name, table)
    side.bind(role, SEGMENTS, "file")
    side.bind("id", "image_id", "file")
    side.bind(f"{role}:name", "file_name", "file")
    return side


def table_of(side: Side) -> PanopticTable:
    assert isinstance(side.table, PanopticTable)
    return side.table


def find_pngs(resolver: Resolver, side: Side, role: str) -> None:
    table, key = table_of(side), f"{role}_folder"
    if given := resolver.sources[key]:
        if not Location.of(given).is_folder():
            raise InputError(f"{flag(key)} {given}: no such folder.")
        folders = [Location.of(given)] * max(len(table.files), 1)
    elif not table.files:
        raise InputError(f"The {side.name} are in memory, so say where their PNGs are with {key}.")
    else:
        folders = [_beside(file, table.first_name(at), key) for at, file in enumerate(table.files)]
    if len(set(folders)) == 1:
        resolver.setting(key, folders[0], "name", side.name)
    else:
        resolver.decide(side.name, f"{role} folder", "one for each file", "name", f"{flag(key)} PATH")
    resolver.watch(table.place_pngs(folders))
    side.bind(f"{role}:png", PNG, "file")


def _beside(document: Location, first: str | None, key: str) -> Location:
    """The folder named as the JSON is; or else mmdetection's or Detectron2's, if it has the first PNG."""
    namesake = document._replace(name=without_ending(document.name))
    if first is None or namesake.is_folder():
        return namesake
    for folder in (document.parent.child("panoptic"), document.parent):
        if folder.child(first).is_file():
            return folder
    advice = f"Name it with {flag(key)}" + "; for compare, put it or a link there" * (key != "label_folder")
    raise InputError(f"{document} needs its folder of PNGs, and there is none at {namesake}. {advice}.")
