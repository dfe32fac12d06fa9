"""The README's and the manual's examples run, and their links lead somewhere."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from tests.conftest import EVALCLI, ROOT, unavailable

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def with_blocks(language):
    """The examples of buckets are run with their server, in tests/stores."""
    pages = (page for page in PAGES if page.name not in ("gpu.md", "storage.md"))
    return [pytest.param(page, id=page.name) for page in pages if blocks(page, language)]


def run(command, folder):
    (folder / "sample_data").symlink_to(ROOT / "sample_data")
    shutil.copytree(ROOT / "configs", folder / "configs")
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, env=os.environ | {"COLUMNS": "80"}
    )
    assert done.returncode == 0, done.stderr


def run_script(parts, folder):
    run(["sh", "-exc", "\n".join([f'evalcli() {{ {shlex.join(EVALCLI)} "$@"; }}', *parts])], folder)


@pytest.mark.parametrize("page", with_blocks("sh"))
def test_commands(page, tmp_path):
    run_script(blocks(page, "sh"), tmp_path)


@pytest.mark.parametrize("page", with_blocks("python"))
def test_python(page, tmp_path):
    run([sys.executable, "-c", "\n".join(blocks(page, "python"))], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.is_file(), path
        text = target.read_text(encoding="utf-8") if anchor else ""
        headings = [re.sub(r"[^\w -]", "", title.lower()) for title in re.findall(r"^#+ (.*)", text, re.M)]
        assert not anchor or anchor in [title.replace(" ", "-") for title in headings], f"{path}#{anchor}"


def test_the_script_makes_the_picture(tmp_path):
    """The pixels are not compared: they depend on the fonts and on the browser's release."""
    script = runpy.run_path(str(ROOT / "docs/pictures/make.py"))
    if script["browser"]() is None:
        unavailable("Chromium is not on PATH")
    script["main"](tmp_path)
    with Image.open(tmp_path / "report.png") as made, Image.open(ROOT / "docs/pictures/report.png") as shown:
        assert made.size == shown.size
        colours = {colour for _, colour in made.getcolors(made.width * made.height)}
    assert {(0xFD, 0xE1, 0xE1), (0xDC, 0xF3, 0xE3)} <= colours, "the badges of a failed and a passed gate"
    assert (tmp_path / "report.png").stat().st_size < 150_000
