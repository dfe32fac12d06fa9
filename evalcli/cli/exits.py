"""Failures as exit codes and messages."""

import errno
import traceback

from evalcli.errors import EvalError

BUG = 1
BAD_INPUT = 2
GATE_FAILED = 3
ENVIRONMENT = 4
INTERRUPTED = 130

_BAD_PATH = {errno.ENOENT, errno.EACCES, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP}


def failure(error: BaseException) -> tuple[int, str]:
    if isinstance(error, EvalError):
        return error.exit_code, str(error)
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED, "Interrupted. No unfinished output was written."
    if isinstance(error, MemoryError):
        return ENVIRONMENT, "Out of memory. Try fewer --workers, a smaller --batch-size, or --shard."
    if isinstance(error, BrokenPipeError):
        return ENVIRONMENT, "Standard output was closed before everything was written."
    if isinstance(error, OSError):
        return BAD_INPUT if error.errno in _BAD_PATH else ENVIRONMENT, str(error)
    return BUG, "This is a bug in evalcli.\n" + "".join(traceback.format_exception(error)).rstrip()
