import gzip
import sys
import tracemalloc

import nibabel
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalcli import InputError, mean_iou
from evalcli.formats.images.masks import read_raster
from evalcli.formats.location import Location
from tests.damage import damaged_copies
from tests.tasks.segmentation.oracles import save_nifti

VOLUME = np.random.default_rng(0).integers(4, size=(5, 6, 7), dtype=np.uint8)
TURNED = np.array([[0, 0, 2.5, 9], [-0.5, 0, 0, 1], [0, 0.75, 0, -3], [0, 0, 0, 1]])


def read(path):
    return read_raster(Location.of(path))


@settings(max_examples=50, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.integers(1, 5), min_size=3, max_size=3),
    st.sampled_from(["u1", "i1", "i2", "u2", "i4", "i8", "f4", "f8"]),
    st.sampled_from("<>"),
    st.sampled_from([nibabel.Nifti1Image, nibabel.Nifti2Image]),
    st.sampled_from([".nii", ".nii.gz"]),
    st.sampled_from([("unknown", 1), ("mm", 1), ("meter", 1e3), ("micron", 1e-3)]),
)
def test_values_spacing_and_affine_come_back(tmp_path, shape, dtype, order, kind, ending, unit):
    values = np.random.default_rng(0).integers(100, size=shape).astype(dtype)
    image = kind(values, TURNED, kind.header_class(endianness=order), dtype=dtype)
    image.header.set_xyzt_units(unit[0], "sec")
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"labels" * 99))
    nibabel.save(image, path := tmp_path / f"a{ending}")
    found = read(path)
    assert (found.values.tolist(), found.values.dtype) == (values.tolist(), np.dtype(dtype))
    assert found.header.spacing == pytest.approx(np.array([0.5, 0.75, 2.5]) * unit[1])
    assert found.header.affine == pytest.approx(TURNED[:3] * unit[1])


@pytest.mark.parametrize("dtype", ["u1", "i2"])
def test_labels_that_were_stretched_over_an_integer_type(tmp_path, dtype):
    values = (VOLUME + (VOLUME == 3) * 4).astype(float)
    for name, own in (("labels", values), ("shares", values / 7)):
        nibabel.save(nibabel.Nifti1Image(own, np.eye(4), dtype=dtype), tmp_path / f"{name}.nii")
    assert (np.asanyarray(nibabel.load(tmp_path / "labels.nii").dataobj) != values).any()
    assert read(tmp_path / "labels.nii").values.tolist() == values.tolist()
    assert read(tmp_path / "shares.nii").values == pytest.approx(values / 7, abs=0.003)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("side", "message"), [(30_000, "the limit is"), (1000, "claims 8,000,000,352 bytes")]
)
def test_an_enormous_header_is_refused_before_memory_is_taken(tmp_path, side, message, pack):
    header = nibabel.Nifti1Header()
    header.set_data_shape([side] * 3)
    header.set_data_dtype("f8")
    header.set_data_offset(352)
    (path := tmp_path / "a.nii.gz").write_bytes(pack(header.binaryblock + bytes(5000)))
    tracemalloc.start()
    with pytest.raises(InputError, match=message):
        mean_iou(path, path, num_classes=2)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1 << 25


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("ending", [".nii", ".nii.gz"])
def test_damage_gives_an_input_error_or_goes_unnoticed_only_without_a_checksum(tmp_path, ending):
    save_nifti(path := tmp_path / f"a{ending}", VOLUME)
    data, refused = path.read_bytes(), 0
    for damaged in damaged_copies(data, 200):
        path.write_bytes(damaged)
        try:
            values = read(path).values
        except InputError:
            refused += 1
        else:
            assert np.array_equal(values, VOLUME) or (ending == ".nii" and len(damaged) == len(data))
    assert refused >= 100


def test_a_pair_must_agree_in_shape_and_place(tmp_path):
    labels, moved = save_nifti(tmp_path / "gt.nii", VOLUME, affine=TURNED), np.zeros((4, 4))
    moved[1, 3] = 1
    close, far = (
        save_nifti(tmp_path / f"{by}.nii", VOLUME, affine=TURNED + by * moved) for by in (9e-4, 2e-3)
    )
    assert mean_iou(close, labels, num_classes=4).metrics["case_dice"] == 1
    with pytest.raises(InputError, match=r"\[-0.5, 0, 0, 1.002\].*gt.nii has .*\[-0.5, 0, 0, 1\]"):
        mean_iou(far, labels, num_classes=4)
    assert mean_iou(far, labels, num_classes=4, check_affines=False).metrics["case_dice"] == 1
    for values, advice in ((VOLUME[:4], "Resize"), (VOLUME.T, "reversed")):
        with pytest.raises(InputError, match=rf"shape \({len(values)}, 6, .\) but .* \(5, 6, 7\).*{advice}"):
            mean_iou(save_nifti(tmp_path / "p.nii", values, affine=TURNED), labels, num_classes=4)


def test_a_spacing_of_zero_is_refused_only_where_it_matters(tmp_path):
    image = nibabel.Nifti1Image(VOLUME, None)
    image.header["pixdim"][2] = 0
    (path := tmp_path / "a.nii").write_bytes(image.to_bytes())
    assert mean_iou(path, path, num_classes=4).metrics["case_dice"] == 1
    with pytest.raises(InputError, match=r"spacing 1, 0, 1.*--spacing"):
        mean_iou(path, path, num_classes=4, surface=True)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    path = save_nifti(tmp_path / "a.nii.gz", VOLUME)
    monkeypatch.setitem(sys.modules, "nibabel", None)
    with pytest.raises(InputError, match=r"a.nii.gz is NIfTI.*evalcli\[medical\]"):
        mean_iou(path, path, num_classes=4)
