"""Writing small inputs in the current folder, and reading them back through --output."""

import json
import shutil
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import mkdtemp

import pyarrow.parquet as pq
from hypothesis import strategies as st
from PIL import Image

from evalcli import mean_ap

NAMES = ["cat", "traffic light", "猫 & <dog>"]
# For each image, each object's class and its corners, in a picture of 200 by 100.
SCENES = st.lists(
    st.lists(
        st.builds(
            lambda name, x, y, w, h: (name, [x, y, x + w, y + h]),
            st.sampled_from(NAMES),
            *(st.integers(0, 150), st.integers(0, 50), st.integers(1, 50), st.integers(1, 50)),
        ),
        max_size=7,
        unique_by=str,
    ),
    min_size=1,
    max_size=4,
).filter(any)


@contextmanager
def scratch():
    """Hypothesis runs a test many times in one tmp_path."""
    folder = mkdtemp(dir=".")
    try:
        with chdir(folder):
            yield
    finally:
        shutil.rmtree(folder)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return name


def picture(name, size=(200, 100), **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, "grey").save(name, **options)
    return name


def read_back(detections, labels, **settings):
    """The image, class and corners of each detection and each missed object, sorted."""
    mean_ap(detections, labels, output="rows.parquet", **settings)
    rows = pq.read_table("rows.parquet").to_pylist()
    return sorted(
        (str(row["image_id"]), row["class"], [round(row[key], 6) for key in ("x1", "y1", "x2", "y2")])
        for row in rows
    )


def listed(scenes, ending=""):
    return sorted((f"im{at}{ending}", *each) for at, objects in enumerate(scenes) for each in objects)
