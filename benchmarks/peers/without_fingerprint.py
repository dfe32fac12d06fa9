"""An evalcli command that takes no digest of its labels, to show what the fingerprint costs."""

import os
import sys

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from evalcli.cli import main
from evalcli.tasks import task_type

task_type(sys.argv[1]).label_digests = lambda *_: None
main()
