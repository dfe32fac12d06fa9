"""The README's and the manual's examples run, and their links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.conftest import EVALCLI, ROOT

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
        text = (page.parent / path if path else page).read_text(encoding="utf-8")
        headings = [re.sub(r"[^\w -]", "", title.lower()) for title in re.findall(r"^#+ (.*)", text, re.M)]
        assert not anchor or anchor in [title.replace(" ", "-") for title in headings], f"{path}#{anchor}"
