"""A floor for any job: start Python, import NumPy, and read these files and folders, scoring nothing.

Parquet is decoded too. A file is read on one thread for each core.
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


def decode_part(path: str, part: int) -> None:
    from pyarrow._parquet import ParquetReader  # the public module takes longer to import

    (reader := ParquetReader()).open(path, pre_buffer=False, buffer_size=BLOCK)
    rows = max(BLOCK * reader.metadata.num_rows // os.path.getsize(path), 1)
    for group in range(part, reader.num_row_groups, CORES):
        for _ in reader.iter_batches(rows, [group], use_threads=reader.num_row_groups < CORES):
            pass


for path in sys.argv[1:]:
    if os.path.isdir(path):
        for entry in os.scandir(path):
            with open(entry, "rb", buffering=0) as file:
                file.read()
    else:
        with ThreadPoolExecutor(CORES) as threads:
            list(
                threads.map(
                    decode_part if path.endswith(".parquet") else read_part, [path] * CORES, range(CORES)
                )
            )
os._exit(0)  # as evalcli does, without taking the modules apart
