"""Run a command, then print its seconds and its peak memory in bytes as the last line of stderr.

A child's ru_maxrss starts at its parent's size, so the parent must be as small as this one.
"""

import os
import sys
import time

began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - began
print(f"\n{seconds} {usage.ru_maxrss * (1 if sys.platform == 'darwin' else 1024)}", file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
