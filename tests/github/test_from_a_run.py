"""The two jobs of a workflow together: a real search's report becomes a suggestion."""

from tests.support.projects import fill, write

TEST = b"from add import add\n\ndef test_add():\n    assert (add(5, 2), add(1, 3)) == (7, 4)\n"


def test_a_real_report_is_proposed_and_its_suggestion_is_the_fix(job, github, tmp_path_factory):
    files = {"add.py": b"def add(a, b):\n    return a - b\n", "test_add.py": TEST}
    job.push(files)
    report = fill(write(tmp_path_factory.mktemp("checkout"), files), None).report
    job.write(report | {"git": {"head": job.head, "prefix": ""}})
    job.propose()
    assert github.accept_suggestions()["add.py"] == b"def add(a, b):\n    return a + b\n"
    assert "test_add.py::test_add" in github.reviews[0]["body"]
