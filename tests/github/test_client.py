import time

import pytest

from pytest_lats.errors import LatsError
from pytest_lats.github.client import ApiRefusal, GitHubClient
from tests.support.github import REPOSITORY, TOKEN, Answer, GitHub


@pytest.fixture
def waits():
    return []


@pytest.fixture
def client(job, github, waits, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    return GitHubClient(github.url, REPOSITORY, TOKEN, sleep=waits.append)


def answering(*answer):
    def refuse():
        raise Answer(*answer)

    return refuse


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ((403, "secondary rate limit", {"Retry-After": "7"}), [7, 7]),
        ((403, "Slow", {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1030"}), [31, 31]),
        ((403, "You have exceeded a secondary rate limit"), [60, 120]),
        ((429, "Too many requests"), [60, 120]),
    ],
)
def test_a_rate_limit_is_waited_out(client, github, waits, monkeypatch, answer, expected):
    monkeypatch.setattr(time, "time", lambda: 1000)
    github.before["issues/create-comment"] = [answering(*answer)] * 2
    client.write("POST", "issues/1/comments", body="Hello")
    assert waits == expected
    assert len(github.comments) == 1


def test_a_long_rate_limit_ends_the_run_and_is_not_taken_for_a_read_only_token(
    client, github, waits
):
    github.before["pulls/get"] = [answering(403, "rate limit", {"Retry-After": "3000"})]
    with pytest.raises(LatsError, match="again in 3000 s") as caught:
        client.get("pulls/1")
    assert not isinstance(caught.value, ApiRefusal)
    assert waits == []


def test_the_81st_write_in_a_minute_waits(client, waits, monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 500)
    for _ in range(81):
        client.write("POST", "issues/1/comments", body="Hello")
    assert waits == [60]


def test_a_servers_error_repeats_a_read_and_never_a_write(client, github):
    github.before = {name: [answering(502, "")] for name in ("pulls/get", "issues/create-comment")}
    assert client.get("pulls/1")["number"] == 1
    with pytest.raises(ApiRefusal, match="502"):
        client.write("POST", "issues/1/comments", body="Hello")
    assert github.comments == []


def test_the_token_does_not_follow_a_redirect(client, github, tmp_path):
    with GitHub(tmp_path / "elsewhere") as elsewhere:
        github.before["pulls/get"] = [
            answering(302, "Moved", {"Location": f"{elsewhere.url}/user"})
        ]
        with pytest.raises(ApiRefusal, match="302"):
            client.get("pulls/1")
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"line": 18}, 422),
        ({"start_line": 5, "start_side": "RIGHT", "line": 30}, 422),
        ({"start_line": 5, "start_side": "RIGHT"}, 422),
        ({"path": "other.py", "line": 1}, 422),
        ({"body": "x" * 65_537}, 422),
        ({"line": "5"}, 400),
        ({"startLine": 4}, 400),
    ],
)
def test_the_loopback_server_enforces_the_description_and_the_rules(client, job, change, status):
    def review(comment):
        fields = {"commit_id": job.head, "event": "COMMENT", "body": "Hello"}
        return client.write("POST", "pulls/1/reviews", **fields, comments=[comment])

    good = {"path": "cart.py", "line": 5, "side": "RIGHT", "body": "Hello"}
    assert review(good)["body"] == "Hello"
    with pytest.raises(ApiRefusal) as caught:
        review(good | change)
    assert caught.value.status == status
