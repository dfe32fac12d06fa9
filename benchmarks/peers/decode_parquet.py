"""A floor: import evalcli's libraries and stream through FILE.parquet, scoring nothing."""

import sys

import import_libraries  # noqa: F401
import pyarrow.parquet as pq

for _ in pq.ParquetFile(sys.argv[1], pre_buffer=False, buffer_size=1 << 20).iter_batches(batch_size=512):
    pass
