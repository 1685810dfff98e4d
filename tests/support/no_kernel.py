"""A kernel that confines nothing, as in a container with a strict seccomp profile.

Copied as sitecustomize.py, this makes unshare(2) and Landlock fail in each Python that starts.
"""

import ctypes
import errno
import platform
import struct

_UNSHARE = {"x86_64": 272, "aarch64": 97}
_LANDLOCK_CREATE_RULESET = 444
_LOAD, _IF_EQUAL, _RETURN, _FAIL, _ALLOW = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
_SET_SECCOMP, _SET_NO_NEW_PRIVS, _FILTER = 22, 38, 2


def refuse_confinement():
    steps = [(_LOAD, 0, 0, 0)]
    for call in (_UNSHARE[platform.machine()], _LANDLOCK_CREATE_RULESET):
        steps += [(_IF_EQUAL, 0, 1, call), (_RETURN, 0, 0, _FAIL | errno.EPERM)]
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc = ctypes.CDLL(None)
    libc.prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    assert libc.prctl(_SET_SECCOMP, _FILTER, program, 0, 0) == 0


if __name__ == "sitecustomize":
    refuse_confinement()
