"""A row for each format, and the choice among them. Readers load on demand, so .npy needs no pyarrow."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from evalcli.errors import InputError, nearest
from evalcli.formats.failures import damaged, pickled
from evalcli.formats.location import Location
from evalcli.formats.table import Content, Request
from evalcli.names import CONLL_ENDINGS
from evalcli.result import Evidence

if TYPE_CHECKING:
    from evalcli.formats.listing import Listing


class Format(NamedTuple):
    """`opener` and `fits` are a module of this package and a name in it, and are given a `Request` last.

    The opener of a table or of pages takes one file. The others take the whole `Listing`, as `fits` does.
    """

    name: str
    endings: tuple[str, ...]  # "" stands for any that no format has
    opener: str
    signatures: tuple[bytes, ...] = ()
    content: Content = "table"
    fits: str = ""  # whether it is this format, where the ending does not tell
    family: str = ""  # the files of a folder must be of one; by default, its name
    manifest: bool = False  # it is read when named, and is no data file in a folder

    def open(self, *arguments: Any) -> Any:
        return resolve_name(f"{__package__}.{self.opener}")(*arguments)


IMAGES = (".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".jpg", ".jpeg")
NIFTI = ".nii"
BRAT = ".ann"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PICTURES = (*IMAGES, ".avif", ".dng", ".heic", ".heif", ".jp2", ".mpo")
_PARQUET, _ARROW = (b"PAR1\x15", b"PAR1\x19", b"PAR1\0"), (b"ARROW1\0\0", b"\xff\xff\xff\xff")
_JSON = (".jsonl", ".ndjson", ".json")
_ANY_TEXT = ("", ".csv", ".tsv", ".txt", BRAT)
FORMATS = (
    Format("npy", (".npy",), "arrays.npy:open_npy", (b"\x93NUMPY",)),
    Format("npz", (".npz",), "arrays.archives:open_npz", (b"PK\x03\x04", b"PK\x05\x06")),
    Format("safetensors", (".safetensors",), "arrays.archives:open_safetensors"),
    Format("Parquet", (".parquet", ".parq", ".pq"), "arrow.parquet:ParquetTable", _PARQUET),
    Format("Arrow", (".arrow", ".arrows", ".feather", ".ipc"), "arrow.ipc:IpcTable", _ARROW),
    Format("CSV", (".csv", ".tsv"), "text.csv_table:CsvTable"),
    Format("JSON", _JSON, "text.json_table:open_json"),
    Format("COCO", (".json",), "boxes.coco:open_coco", (), "boxes", "boxes.coco:is_coco"),
    Format("LabelMe", (".json",), "boxes.labelme:LabelMeTable", (), "boxes", "boxes.labelme:is_labelme"),
    Format("CVAT", (".xml",), "boxes.cvat:CvatTable", (), "boxes", "boxes.cvat:is_cvat", "VOC"),
    Format("VOC", (".xml",), "boxes.voc:VocTable", (), "boxes"),
    Format("YOLO", (".yaml", ".yml"), "boxes.yolo:YoloDataSet", (), "boxes", manifest=True),
    Format(
        "per-class", (".txt",), "boxes.per_class:PerClassTable", (), "boxes", "boxes.per_class:fits", "text"
    ),
    Format("DOTA", (".txt",), "boxes.dota:DotaTable", (), "boxes", "boxes.dota:is_dota", "text"),
    Format("box-text", (".txt",), "boxes.text:open_box_text", (), "boxes", "boxes.text:is_box_text", "text"),
    Format("brat", (BRAT,), "entities.brat:BratTable", (), "entities", "entities.brat:is_brat"),
    Format("CoNLL", CONLL_ENDINGS, "conll.table:open_conll", (), "tags", "", "text"),
    Format("CoNLL", _ANY_TEXT, "conll.table:open_conll", (), "tags", "conll.table:is_conll"),
    Format(
        "JSON-lists",
        _JSON,
        "entities.records:open_records",
        (),
        "entities",
        "entities.records:has_listed_records",
        "JSON",
    ),
    Format("images", IMAGES, "images.table:open_images", (), "images"),
    Format("NIfTI", (NIFTI,), "images.table:open_images", (), "images"),
    Format("TIFF", (), "images.tiff:open_pages", TIFF_SIGNATURES, "pages"),
    Format("panoptic", (".json",), "panoptic:open_panoptic", (), "segments", "panoptic:is_panoptic"),
)
TABLES = {ending: row for row in FORMATS if row.content == "table" for ending in row.endings}
MANIFESTS = [ending for row in FORMATS if row.manifest for ending in row.endings]
FAMILIES = {
    ending: row.family or row.name
    for row in reversed(FORMATS)
    for ending in row.endings
    if ending and not row.manifest
}
PLAIN_TABLES = (".txt", ".dat", ".tab")  # as numpy.savetxt writes
PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".ckpt", ".joblib")
FOREIGN = {
    b"\x89HDF": "is HDF5. Save its arrays with numpy.save",
    b"NRRD0": "is NRRD. Save it as NIfTI",
    b"ObjectType = ": "is MetaImage. Save it as NIfTI",
    b"\x89PNG": "is an image, not a table",
    b"\xff\xd8\xff": "is an image, not a table",
    **dict.fromkeys(TIFF_SIGNATURES, "is an image, not a table"),
    b"\xd0\xcf\x11\xe0": "is an Excel workbook. Save the sheet as CSV",
    b"version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`",
    b"\x28\xb5\x2f\xfd": "is compressed with zstd. Unpack it first",
    b"\xfd7zXZ": "is compressed with xz. Unpack it first",
    b"BZh91AY": "is compressed with bzip2. Unpack it first",
}


def choose(listing: "Listing", request: Request) -> tuple[Format, Evidence]:
    """The format of a listing's files: one made for the content that is wanted, or else a table's."""
    first = listing.files[0]
    if first.exists() and not first.is_file():
        raise InputError(
            f"{first} is a pipe or a device, and is read more than once. Save it, or pipe it to -."
        )
    if "format" not in request.given and not listing.member:
        known = (*FAMILIES, *PICKLES, *MANIFESTS * ("boxes" in request.contents))
        ending = first.ending if first.ending in known else ""
        for row in FORMATS:
            if row.content in set(request.contents) - {"table"} and ending in row.endings:
                if not row.fits:
                    return row, "file"
                if resolve_name(f"{__package__}.{row.fits}")(listing, request):
                    return row, "values"
    return format_of(first, request)


def format_of(file: Location, request: Request) -> tuple[Format, Evidence]:
    """The format that was asked for, or else a table's by its signature and then by its ending."""
    if asked := request.given.get("format"):
        rows = {row.name.lower(): row for row in FORMATS if row.content in ("table", *request.contents)}
        if asked not in rows:
            raise InputError(f"{request.flag('format', asked)} does not suit. {nearest(asked, rows)}")
        return rows[asked], "flag"
    with file.open() as stream:
        head = stream.read(32)
    if head[8:9] == b"{" and head[4:8] == bytes(4):
        return TABLES[".safetensors"], "file"
    for row in FORMATS:
        if head.startswith(row.signatures) and row.content in ("table", *request.contents):
            return row, "file"
    for signature, verdict in FOREIGN.items():
        if head.startswith(signature):
            raise InputError(f"{file} {verdict}.")
    if file.ending in PICKLES or b"\x80\x02" <= head[:2] <= b"\x80\x05":
        raise pickled(file)
    named = TABLES.get(file.ending)
    if named and (named.name in ("CSV", "JSON") or (named.name == "Parquet" and head.startswith(b"PAR"))):
        return named, "file"
    if not head and file.ending not in PLAIN_TABLES:
        raise InputError(f"{file} is empty.")
    if named and head.startswith(b"\x1f\x8b"):
        raise InputError(f"{file} is gzipped, and {named.name} is only read unpacked. Run gunzip on it.")
    if named:
        raise damaged(file, f"it does not begin as {named.name} does, but with {head[:12]!r}")
    if head.lstrip().startswith((b'{"', b"[{")):
        return TABLES[".json"], "values"
    if file.ending in PLAIN_TABLES:
        return TABLES[".csv"], "values"
    raise InputError(
        f"{file}: not a known kind of table. Expected .npy, .npz, .safetensors, Parquet, Arrow, CSV, TSV, "
        f"JSON Lines or a JSON list, with its usual ending or {request.flag('format', 'NAME')}."
    )
