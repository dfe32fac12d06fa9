"""Make the README's picture: the top of a real HTML report, as Chromium shows it.

    python docs/pictures/make.py [FOLDER]

Needs the `html` extra, and Chromium or Chrome on the PATH.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
COMMAND = (
    "evalcli accuracy sample_data/classification/predictions.parquet"
    " --classes sample_data/classification/classes.txt --by site"
    " --min top1=0.85 --min top1@site:night=0.85 --html report.html"
)
GATE_FAILED = 3
WIDTH, HEIGHT = 1000, 882
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = (
    *("--no-first-run", "--disable-sync", "--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
)


def browser() -> str | None:
    return next(filter(None, map(shutil.which, BROWSERS)), None)


def write_report(page: Path) -> None:
    """From the repository's root, so that the report names its inputs by relative paths."""
    arguments = [*shlex.split(COMMAND)[:-1], str(page)]
    done = subprocess.run([sys.executable, "-m", *arguments], cwd=ROOT, capture_output=True, text=True)
    if done.returncode != GATE_FAILED:
        sys.exit(
            f"The picture shows a failed gate, but evalcli exited with {done.returncode}.\n{done.stderr}"
        )


def screenshot(page: Path) -> Image.Image:
    shot = page.with_suffix(".png")
    flags = ["--headless", "--disable-gpu", "--hide-scrollbars", f"--user-data-dir={page.parent / 'profile'}"]
    # Taller than needed, since some releases count the window's frame.
    flags += [f"--window-size={WIDTH},{HEIGHT + 200}", f"--screenshot={shot}", *OFFLINE]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium's sandbox does not start as root
        flags.append("--no-sandbox")
    program = browser() or sys.exit(f"None of {', '.join(BROWSERS)} is on the PATH.")
    subprocess.run([program, *flags, page.as_uri()], capture_output=True, check=True, timeout=180)
    with Image.open(shot) as whole:
        return whole.convert("RGB").crop((0, 0, WIDTH, HEIGHT))


def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_report(page := Path(scratch, "report.html"))
        picture = screenshot(page)
    picture.save(folder / "report.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
