import pytest

from pytest_lats.tasks.unwritten.stubs import Stubs
from pytest_lats.worker.outcomes import Outcome
from tests.support.planning import planner_of, project_in
from tests.support.projects import write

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
ON_PURPOSE = '''
class Store:
    def close(self):
        """Release resources. Returns nothing; the in-memory store holds none."""
    def flush(self) -> bool:
        """Kept for compatibility with the file store."""
    def sync(self) -> bool:
        """Everything is in memory already."""
    def seek(self, to):
        """Move to a position and return it."""
        raise NotImplementedError("a stream cannot seek")
class Shape:
    def area(self):
        """Return the area. Implemented by each concrete shape."""
        raise NotImplementedError
class Source:
    def fetch(self):
        """Return the next batch of rows."""
        raise NotImplementedError
class Cached(Source):
    size = 1
class Counter(ast.NodeVisitor):
    def visit_Lambda(self, node):
        """A lambda's returns are its own."""
def main():
    """Entry point."""
    ...
def legacy_export(rows):
    """Removed in 2.0. Use export() instead."""
    raise NotImplementedError
def to_xml(rows):
    """Return the rows as XML."""
    raise NotImplementedError("XML support was dropped")
def downgrade():
    """Return to the schema before this one."""
    raise NotImplementedError
def revert():
    """This migration cannot be reversed."""
    raise NotImplementedError
def warm_up(cache) -> int:
    """Fill the cache ahead of time."""
    pass  # intentionally empty
'''
UNWRITTEN = '''
def unique(items):
    """Return the items with duplicates removed, using a set instead of a list."""
def parse(text):
    """Return the unit; an unsupported one is an error."""
    raise NotImplementedError("TODO")
def convert(amount, unit):
    """The amount in metres. An unsupported unit raises ValueError."""
    raise NotImplementedError
def slug(text):
    """Lower case, with dashes."""
    raise NotImplementedError("slug is not implemented")
def double(x):
    """Twice the number."""
    ...
class Stack:
    def pop(self):
        """Remove and return the top item."""
        pass
'''


def unreached(folder, source, *named):
    tasks = planner_of(project_in(write(folder, {"m.py": source})), named=named).unreached()
    return [task.targets[0].qualname for task in tasks if task.kind == "docstring"]


def test_a_stub_further_on_is_needed_but_an_overridden_base_method_is_not(tmp_path):
    planner = planner_of(project_in(write(tmp_path, {"m.py": SOURCE, "test_m.py": TEST})))
    outcome = Outcome("test_m.py::test", "failed", lines={"m.py": {2}, "test_m.py": {2}})
    needed = Stubs(planner.sources, None, lambda: None).needed_by(outcome, set())
    assert {target.qualname for target in needed} == {"key", "later"}


@pytest.mark.parametrize("named", [(), ("m.py",)])
def test_what_is_empty_on_purpose_is_no_task(tmp_path, named):
    assert unreached(tmp_path, ON_PURPOSE, *named) == []


def test_unless_it_is_named(tmp_path):
    assert unreached(tmp_path, ON_PURPOSE, "m.py::legacy_export") == ["legacy_export"]


def test_a_docstring_about_the_data_does_not_hide_a_stub(tmp_path):
    found = unreached(tmp_path, UNWRITTEN)
    assert found == ["unique", "parse", "convert", "slug", "double", "Stack.pop"]
