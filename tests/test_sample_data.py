import runpy

from tests.conftest import ROOT

FOLDER = ROOT / "sample_data"


def files(root):
    return {path.relative_to(root) for path in root.glob("[!_]*/**/*.*")}


def test_the_script_makes_every_file_and_the_same_bytes_each_time(tmp_path):
    """The committed bytes are not compared: they depend on the releases of NumPy, PyArrow and Pillow."""
    main = runpy.run_path(str(FOLDER / "make.py"))["main"]
    main(tmp_path / "a")
    main(tmp_path / "b")
    assert files(tmp_path / "a") == files(FOLDER)
    for name in files(FOLDER):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    assert sum((FOLDER / name).stat().st_size for name in files(FOLDER)) < 2_000_000
