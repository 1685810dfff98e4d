"""A missing server or a denied file is known by the error's number, in any language."""

import errno
import os

import pytest

from pytest_lats.worker.outcomes import Failure

REFUSED = errno.ECONNREFUSED


@pytest.mark.parametrize(
    ("text", "found_no_server", "may_be_confinement"),
    [
        (f"ConnectionRefusedError: [Errno {REFUSED}] Verbindungsaufbau abgelehnt", True, True),
        (f"OSError: Multiple exceptions: [Errno {REFUSED}] Connect call failed", True, True),
        ("URLError: <urlopen error [Errno -3] Échec temporaire>", True, True),
        ("socket.gaierror: [Errno 8] nodename nor servname provided", True, True),
        (f"OperationalError: port 5432 failed: {os.strerror(REFUSED)}", False, True),
        (f"OSError: [Errno {errno.EROFS}] Dateisystem ist nur lesbar", False, True),
        ("ConnectionError: raised by a mock", False, False),
        (f"OSError: [Errno {errno.ENAMETOOLONG}] File name too long", False, False),
    ],
)
def test_the_cause_is_read_from_the_number(text, found_no_server, may_be_confinement):
    for failure in (Failure("Error", text), Failure("Error", "wrapped", causes=text)):
        assert failure.found_no_server == found_no_server
        assert failure.may_be_confinement == may_be_confinement
