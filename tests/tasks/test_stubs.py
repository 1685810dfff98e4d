from pytest_lats.tasks.stubs import Stubs
from pytest_lats.tasks.task import Sources
from pytest_lats.worker.outcomes import Outcome

SOURCE = """\
def key(x):
    raise NotImplementedError

def later(x):
    raise NotImplementedError

class Timed:
    def expire(self):
        raise NotImplementedError

class Daily(Timed):
    def expire(self):
        Timed.expire
"""
TEST = """\
def test():
    key(1)
    later(2)
    Timed().expire()
"""


def test_a_stub_further_on_is_needed_but_an_overridden_base_method_is_not():
    files = {"m.py": SOURCE, "test_m.py": TEST}
    sources = Sources({path: text.encode() for path, text in files.items()}, ())
    outcome = Outcome("test_m.py::test", "failed", lines={"m.py": {2}, "test_m.py": {2}})
    needed = Stubs(sources, None).needed_by(outcome, set())
    assert {target.qualname for target in needed} == {"key", "later"}
