"""Sizes beyond which input is refused before memory is allocated for it. docs/formats.md lists them."""

from evalcli.errors import InputError

CLASSES = 1 << 21
TAGS = 1 << 13
PATHS = 1000  # for each sequence
KEYPOINTS = 1 << 12
WEIGHT = 1e100
MODELS = 1 << 8  # in an ensemble or a comparison
RESAMPLES = 1_000_000
MATRIX_JOBS = 1000
PIXELS_PER_IMAGE = 1 << 30
HEADER_BYTES = 1 << 20
COLUMNS = 1 << 16
RECORD_BYTES = 1 << 28  # one row of CSV or JSON, or one sentence of CoNLL
LINE_BYTES = 1 << 26  # of CSV or CoNLL
EXPANDED_VALUES = 1 << 28  # in one batch, of values that the file does not store one by one
TEXT_FILE_BYTES = 1 << 28  # of class names, or of one image's boxes
JSON_BYTES = 1 << 33
GZIP_RATIO = 100  # of a file that is read whole, once it has unpacked to more than TEXT_FILE_BYTES
YAML_BYTES = 1 << 22
YAML_NODES = 200_000  # with aliases expanded
NESTING = 64


def check(count: int, limit: int, what: str, where: object) -> None:
    if count > limit:
        raise InputError(f"{where}: {count:,} {what}; the limit is {limit:,}.")
