"""The files of a folder or a glob, and the account of those that are not data."""

import glob
import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from evalcli.errors import InputError
from evalcli.formats.listing import list_files
from evalcli.formats.location import Location

BOX = "0 0.5 0.5 0.2 0.2\n"
TREE = ["a.csv", "b.npy", "a/a.csv", "a/b/c.csv", "a/b/a/b.npy", "ab/c.csv", "ab/.d/a.csv", "r[1]/b/a.csv"]
STARTS = ["", "./", ".//", "../top/", "a/../", "{}/", "~/", "r[1]/", "./r[1]/b/", "~/r[1]/"]
PARTS = ["*", "**", "?", "[ab]", "[!a]*", "a*", "*.csv", "?.*", "a", "b", "c.csv", ".", ".."]


@pytest.fixture(autouse=True)
def top(tmp_path, monkeypatch):
    """Deep enough that no pattern climbs out of the test's own folder."""
    (top := tmp_path / "1/2/3/top").mkdir(parents=True)
    monkeypatch.chdir(top)
    monkeypatch.setenv("HOME", str(top))
    return top


def make(*names, text=""):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def walked(folder):
    return {os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names}


@settings(max_examples=500, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(STARTS), st.lists(st.sampled_from(PARTS), min_size=1, max_size=3), st.booleans())
@example("", ["**"], True)
@example("./", ["*.csv"], False)
@example("", ["*", "..", "*.csv"], False)
def test_files_are_those_of_glob_and_spelt_alike(top, start, parts, slash):
    """A folder that matches stands for its files, and one that exists is no pattern."""
    make(*TREE)
    start, rest = start.format(top), "/".join(parts) + "/" * slash
    matches = glob.glob(glob.escape(os.path.expanduser(start)) + rest, recursive=True, include_hidden=True)
    expected = {file for match in matches for file in ([match] if os.path.isfile(match) else walked(match))}
    if expected:
        found = [file.name for file in Location.of(start + rest).files()]
        assert list(map(os.path.expanduser, found)) == sorted(expected, key=lambda name: name.split("/"))
        assert all(name.startswith("~") == start.startswith("~") for name in found)
    else:
        with pytest.raises(InputError, match="no such file"):
            Location.of(start + rest).files()


def test_no_name_is_not_the_current_folder():
    make("a.csv")
    with pytest.raises(InputError, match="no such file"):
        list_files("")


@pytest.mark.parametrize("source", ["a", "a/", "./a", "a/**/*.csv", "./a/**", "~/a/**", "a//**"])
def test_stems_are_relative_to_the_folder(source):
    make("a/a.csv", "a/b/c.csv")
    assert list_files(source).stems() == ["a", "b/c"]


@pytest.mark.parametrize("source", ["a", "a/*/*.csv", "**/*.csv", "*"])
def test_an_unreadable_folder_is_refused(monkeypatch, source):
    def scandir(path, real=os.scandir):
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    make("a/open/1.csv", "a/locked/2.csv")
    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(InputError, match="a/locked: cannot read it: Permission denied"):
        list_files(source)


def data_of(source="d", pattern=None):
    """The names of the data files, once each file of `d` is known to be accounted for exactly once."""
    listing = list_files(source, pattern)
    entries = [*listing.files, *(entry for others in listing.passed_over.values() for entry in others)]
    counted = [file for entry in entries for file in walked(entry.name) or [entry.name]]
    assert sorted(map(os.path.abspath, counted)) == sorted(map(os.path.abspath, walked("d")))
    return listing.names()


@pytest.mark.parametrize("source", ["d", "./d/", "d/*", "d/**", "d/**/*"])
def test_files_about_the_data_are_passed_over(source):
    make("d/1.txt", "d/license_plate_1.txt", "d/notes.txt", text=BOX)
    make("d/README.txt", "d/LICENSE", "d/README.dataset.txt", "d/classes.txt", "d/.git/HEAD", text="cat\n")
    assert data_of(source) == ["1.txt", "license_plate_1.txt", "notes.txt"]


def test_images_are_never_a_licence():
    make("d/1.png", "d/license-1.png", "d/license.png", "d/LICENSE-MIT", "d/notes.txt")
    assert data_of() == ["1.png", "license-1.png", "license.png"]


@pytest.mark.parametrize("source", ["d", "./d"])
def test_a_data_set_lists_its_own_files(source):
    make("d/data-0.arrow", "d/cache-1f.arrow", "d/dataset_info.json")
    make("d/state.json", text=json.dumps({"_data_files": [{"filename": "data-0.arrow"}]}))
    assert data_of(source) == ["data-0.arrow"]
    assert data_of(source, "*.arrow") == ["cache-1f.arrow", "data-0.arrow"]
    os.chdir("d")
    assert list_files(".").names() == list_files("*.arrow").names() == ["data-0.arrow"]


def test_a_folder_that_was_set_aside():
    make("d/1.csv", "d/_DSC2.csv", "d/_backup/1.csv", "d/_SUCCESS")
    assert data_of() == ["1.csv", "_DSC2.csv"]
    assert data_of(pattern="_backup/*") == ["_backup/1.csv"]


def test_a_delta_table():
    make("d/a/0.parquet", "d/t/day=1/0.parquet", "d/t/_delta_log/0.json")
    for source in ("d/t/*/*.parquet", "d/t/day=1", "d"):
        assert [doubt.name for doubt in list_files(source).doubts] == ["table-log"]
    for source in ("d/t", "./d/t/"):
        with pytest.raises(InputError, match="is a Delta table"):
            list_files(source)
    os.chdir("d/t/day=1")
    assert [doubt.name for doubt in list_files("*.parquet").doubts] == ["table-log"]
    assert not list_files("../../a/*.parquet").doubts
