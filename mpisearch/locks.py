"""A lock on a file that holds across the nodes of a cluster.

`flock` is refused on Cray's DVS, and stays within one node on GPFS. The locks of `fcntl` work on
both. Linux has a kind of them that belongs to the open file, as `flock`'s do, and not to the
process, which would lose it by closing any other descriptor of that file.
"""

import errno
import fcntl
import os
import struct
import sys
import weakref
from typing import IO

ENOTSUPP = 524  # Linux's own code, which some file systems let out
NO_LOCKS = errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EINVAL, ENOTSUPP
# Linux's numbers. A Python that was built against old headers, as conda's are, has no such names.
F_OFD_SETLK, F_OFD_SETLKW = 37, 38

_locked: weakref.WeakSet[IO[bytes]] = weakref.WeakSet()


def lock(file: IO[bytes], *, shared: bool = False, wait: bool = False) -> bool:
    """Lock the file until it is closed. If another holds it, `wait` or raise BlockingIOError.

    Returns False if its file system has no locks.
    """
    try:
        if sys.platform == "linux":
            kind = fcntl.F_RDLCK if shared else fcntl.F_WRLCK
            whole_file = struct.pack("hhqqq", kind, 0, 0, 0, 0)
            fcntl.fcntl(file, F_OFD_SETLKW if wait else F_OFD_SETLK, whole_file)
        else:
            kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
            fcntl.flock(file, kind if wait else kind | fcntl.LOCK_NB)
    except PermissionError:  # POSIX allows this in the place of EAGAIN
        raise BlockingIOError from None
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
        return False
    _locked.add(file)
    return True


def _leave_locks_to_parent() -> None:
    """Point a forked child's locked files at /dev/null, or their locks would last as long as it."""
    for file in _locked:
        if not file.closed:
            with open(os.devnull, "r+b") as nothing:
                os.dup2(nothing.fileno(), file.fileno(), inheritable=False)


os.register_at_fork(after_in_child=_leave_locks_to_parent)
