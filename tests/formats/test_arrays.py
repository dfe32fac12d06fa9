""".npy, .npz and safetensors."""

import io
import zipfile

import numpy as np
import pytest

from evalcli import InputError
from evalcli.formats.arrays import npy
from evalcli.formats.opening import open_table
from evalcli.formats.table import ARRAY, END, Plan
from tests.classifier import Saver

VALUES = np.arange(7 * 3 * 5).reshape(7, 3, 5) - 20


@pytest.fixture
def save(tmp_path):
    return Saver(tmp_path)


def rows(path, column=ARRAY, start=0, stop=END):
    """Read two at a time."""
    pieces = open_table(path).pieces([column], Plan(rows=2), start, stop)
    return [row for piece in pieces for row in piece.load()[column].tolist()]


def saved(*arrays, version=None):
    file = io.BytesIO()
    for array in arrays:
        np.lib.format.write_array(file, np.asarray(array), version)
    return file.getvalue()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "dtype", ["?", "i1", ">i2", "<u4", ">u8", "<f2", ">f2", ">f4", "<f8", "g", "U4", ">U4"]
)
def test_any_type_order_and_byte_order(save, dtype, order):
    array = VALUES.astype(dtype, order)
    assert rows(save.array(array)) == array.tolist()
    assert rows(save.archive(x=array), "x", 3, 6) == array[3:6].tolist()


@pytest.mark.parametrize("seek", [0, 1 << 14])
def test_fortran_order_in_several_slabs(save, monkeypatch, seek):
    monkeypatch.setattr(npy, "SLAB_BYTES", 3 * VALUES[0].nbytes)
    monkeypatch.setattr(npy, "SEEK_BYTES", seek)
    assert rows(save.array(np.asfortranarray(VALUES)), start=1) == VALUES[1:].tolist()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_appended_batches_are_one_array(save, version):
    path = save.bytes(saved(VALUES[:3], VALUES[:0], np.asfortranarray(VALUES[3:]), version=version), "npy")
    assert rows(path) == VALUES.tolist()
    assert rows(path, start=2, stop=5) == VALUES[2:5].tolist()


def test_scores_and_labels_appended_to_one_file_are_refused(save):
    with pytest.raises(InputError, match="2 arrays that are not batches of one"):
        open_table(save.bytes(saved(np.ones((4, 3)), np.ones(4, int)), "npy"))


def test_records_are_columns(save):
    records = np.array([("é", [1, 2]), ("007", [3, 4])], [("id", "U3"), ("scores", ">f4", 2)])
    path = save.array(records)
    assert (rows(path, "id"), rows(path, "scores")) == (["é", "007"], [[1, 2], [3, 4]])


def test_a_member_is_named_after_a_colon(save):
    path = save.archive(a=VALUES, b=VALUES[:2], pickled=np.array([{}] * 7))
    assert rows(f"{path}:b") == VALUES[:2].tolist()
    with pytest.raises(InputError, match="holds a pickle"):
        rows(f"{path}:pickled")
    with pytest.raises(InputError, match="no column 'c'"):
        open_table(f"{path}:c")


def test_a_torch_checkpoint_is_a_pickle(save):
    with zipfile.ZipFile(path := save.path("pt"), "w") as archive:
        archive.writestr("logits/data.pkl", b"\x80\x02.")
    with pytest.raises(InputError, match=r"pickle.*torch\.load"):
        open_table(path)


def test_bfloat16(save):
    # 1, -2.5 and infinity: the upper halves of their float32 bits.
    path = save.safetensors(x=("BF16", [3, 1], bytes.fromhex("803f20c0807f")), y=("I8", [3], b"\x01\xff\x00"))
    assert (rows(path, "x"), rows(path, "y")) == ([[1], [-2.5], [np.inf]], [1, -1, 0])


@pytest.mark.parametrize(
    ("tensor", "message"),
    [(("F8_E4M3", [1], b"\0"), "F8_E4M3; expected one of"), (("F32", [1 << 40], bytes(4)), "does not fit")],
)
def test_bad_safetensors(save, tensor, message):
    with pytest.raises(InputError, match=message):
        open_table(save.safetensors(x=tensor))


def header(shape):
    text = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x93NUMPY\x02\x00\xff\xff\xff\x7f", "bytes of header; the limit"),
        (header((10**12, 1000)), "truncated"),
        (header((10**12, 0)), "the limit"),
        (header((-1, 4)), "header cannot be read"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_header_is_checked_before_anything_is_allocated(save, content, message):
    with pytest.raises(InputError, match=message):
        open_table(save.bytes(content, "npy"))
