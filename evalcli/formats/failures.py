"""What the system and the decoders raise, as errors that name the file."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

from evalcli.errors import EvalError, InputError, ResourceError, shorten

EXHAUSTED = {errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
UNWRITABLE = {
    *(errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOENT, errno.ENOTDIR, errno.EISDIR),
    *(errno.EEXIST, errno.ENAMETOOLONG, errno.ELOOP, errno.EINVAL, errno.ENXIO),
}
EXPANSION = 1 << 12  # more than scores compress by
# Known by package, so that none of them has to be imported to name its exceptions.
DECODERS = {"PIL", "_csv", "_lzma", "json", "msgspec", "pyarrow", "struct", "xml", "zipfile", "zlib"}


@contextmanager
def reading(path: object) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        asked = re.search(r"of size (\d+)", str(error))  # pyarrow believes the sizes that a file states
        if asked and hasattr(path, "size") and int(asked[1]) > EXPANSION * path.size():
            raise damaged(path, f"it claims to hold {int(asked[1]):,} bytes") from error
        raise ResourceError(f"{path}: out of memory while reading it.") from error
    except OSError as error:
        raise unreadable(path, error) from error
    except RecursionError as error:
        raise InputError(f"{path}: its values are nested too deeply.") from error
    except NotImplementedError as error:
        fault = "is damaged, or uses a type or a compression that is not read"
        raise InputError(f"{path} {fault}: {error}.") from error
    except Exception as error:
        if isinstance(error, EOFError | UnicodeError) or type(error).__module__.split(".")[0] in DECODERS:
            raise damaged(path, error) from error
        raise


def unreadable(path: object, error: OSError) -> EvalError:
    if isinstance(error, FileNotFoundError):
        return InputError(f"{path}: no such file or folder.")
    if error.errno is None:
        return damaged(path, error)
    kind = ResourceError if error.errno in EXHAUSTED else InputError
    return kind(f"{path}: cannot read it: {error.strerror}.")


@contextmanager
def writing(path: object) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        kind = InputError if error.errno in UNWRITABLE else ResourceError
        raise kind(f"{path}: cannot write it: {error.strerror or error}.") from error


def damaged(path: object, cause: object) -> InputError:
    detail = shorten(" ".join(str(cause).split()), 200).rstrip(".") or "it ends too soon"
    return InputError(f"{path}: the file is damaged or incomplete: {detail}.")


def pickled(path: object) -> InputError:
    """The refusal of a pickle, with the line that converts it."""
    name = str(path)
    if name.lower().endswith((".pt", ".pth", ".ckpt", ".bin")):
        fix = f"numpy.save('out.npy', torch.load({name!r}).float().cpu().numpy())"
    elif name.lower().endswith((".npy", ".npz")):
        loaded = f"numpy.load({name!r}, allow_pickle=True)" + "[NAME]" * name.lower().endswith("z")
        fix = (
            f"numpy.save('out.npy', numpy.concatenate({loaded})) for batches, or "
            f"pandas.DataFrame({{'values': [numpy.asarray(row).tolist() for row in {loaded}]}})"
            ".to_parquet('out.parquet') for text or rows of unequal length"
        )
    else:
        fix = f"pandas.DataFrame(pandas.read_pickle({name!r})).to_parquet('out.parquet')"
    return InputError(
        f"{path} holds a pickle, which can run code, so it is never loaded. "
        f"If you trust it, convert it in Python: {fix}"
    )
