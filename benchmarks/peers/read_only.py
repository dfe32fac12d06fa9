"""A floor for any job: start Python, import NumPy, and read these files and folders, scoring nothing.

Parquet is decoded too, on one thread for each core.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy as np

CORES, BLOCK = os.cpu_count() or 1, 1 << 20


def read_part(path: str, part: int) -> None:
    buffer = np.empty(BLOCK, np.uint8)
    with open(path, "rb", buffering=0) as file:
        for start in range(part * BLOCK, os.path.getsize(path), CORES * BLOCK):
            file.seek(start)
            file.readinto(buffer.data)


for path in sys.argv[1:]:
    if os.path.isdir(path):
        for entry in os.scandir(path):
            with open(entry, "rb", buffering=0) as file:
                file.read()
    elif path.endswith(".parquet"):
        from pyarrow._parquet import ParquetReader  # the public module takes longer to import

        (reader := ParquetReader()).open(path)
        for group in range(reader.num_row_groups):
            reader.read_row_group(group)
    else:
        with ThreadPoolExecutor(CORES) as threads:
            list(threads.map(read_part, [path] * CORES, range(CORES)))
os._exit(0)  # as evalcli does, without taking the modules apart
