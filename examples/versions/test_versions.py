import pytest
from versions.ranges import allows, newest
from versions.version import Version


def test_parse():
    assert Version.parse("1.20.3") == Version(1, 20, 3)
    assert Version.parse("2") == Version(2, 0, 0)


@pytest.mark.parametrize("text", ["", "1.x", "1.2.3.4", "-1"])
def test_what_is_no_version_is_refused(text):
    with pytest.raises(ValueError):
        Version.parse(text)


def test_a_version_is_written_in_full():
    assert str(Version(1, 2)) == "1.2.0"


def test_bump():
    assert Version(1, 2, 3).bump("major") == Version(2)
    assert Version(1, 2, 3).bump("minor") == Version(1, 3)
    assert Version(1, 2, 3).bump("patch") == Version(1, 2, 4)


def test_every_rule_must_hold():
    assert allows(">=1.2, <2", Version(1, 2))
    assert not allows(">=1.2, <2", Version(2))
    assert not allows(">1, !=1.5", Version(1, 5))


def test_a_caret_stops_at_the_next_major_version():
    assert allows("^1.2", Version(1, 9))
    assert not allows("^1.2", Version(1, 1))
    assert not allows("^1.2", Version(2))


def test_newest():
    assert newest("^1", ["1.9", "1.10", "2.0"]) == Version(1, 10)
    assert newest(">3", ["1.9"]) is None
