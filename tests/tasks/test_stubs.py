"""Stubs are known by structure and by what the tests ran, whatever they are called."""

import pytest

from pytest_lats.tasks.unwritten.stubs import Stubs
from pytest_lats.tasks.unwritten.untested import untested_stubs
from pytest_lats.worker.outcomes import Ending, Run
from tests.support.planning import outcome_of, planner_of, project_in, surveyed
from tests.support.projects import write

ON_PURPOSE = '''
class Store:
    def close(self):
        """Release resources. Returns nothing; the in-memory store holds none."""
    def flush(self) -> bool:
        """Kept for compatibility with the file store."""
    def seek(self, to):
        """Move to a position and return it."""
        raise NotImplementedError("a stream cannot seek")
    def truncate(self):
        raise NotImplementedError
STORE = Store()
class Shape:
    def area(self):
        """Return the area of this shape."""
        raise NotImplementedError
class Source:
    def fetch(self):
        """Return the next batch of rows."""
        raise NotImplementedError
class Middle(Source):
    size = 1
class Cached(Middle):
    def fetch(self):
        return []
class Counter(ast.NodeVisitor):
    def visit_Lambda(self, node):
        """A lambda's returns are its own."""
@click.group()
def cli(verbose) -> int:
    """Manage the shop's stock."""
def main():
    """The entry point."""
    ...
def started(server):
    """Called when the server starts."""
    pass
def legacy_export(rows):
    """Return the rows as text."""
    raise NotImplementedError("call main() now")
'''
REASONS = {
    "no hint or example says that it returns anything": "Store.close Store.flush main started",
    "it raises with a message of its own": "Store.seek",
    "it has no test and no docstring": "Store.truncate",
    "nothing makes an instance of its class": "Shape.area Counter.visit_Lambda",
    "a subclass overrides it": "Source.fetch",
    "its decorator may be all that it is for": "cli",
    "its error points to another function": "legacy_export",
}
UNWRITTEN = '''
def unique(items) -> list:
    """The items with duplicates removed, using a set instead of a list."""
def parse(text):
    """Return the unit; an unsupported one is an error."""
    raise NotImplementedError("TODO: like unique()")
def pre_tax(amount):
    """Deprecated rates are not supported; this does nothing to them."""
    raise NotImplementedError
def parse_webhook(text):
    """The name before the colon, which a subclass of str may override."""
    ...
def on_sale(item):
    """Whether it is cheaper today."""
    pass  # todo
class BaseHook:
    def pop(self):
        """Remove the top item.

        >>> stack.pop()
        """
        pass
class NullVisitor:
    def visit_all(self):
        """Count all the nodes."""
        raise NotImplementedError
VISITOR = NullVisitor()
'''


def untested(folder, source, *named):
    planner = planner_of(project_in(write(folder, {"m.py": source})), named=named)
    survey = Run(Ending.FINISHED)
    return untested_stubs(planner.sources, None, survey, (), lambda: None)


def to_write(found):
    return [task.targets[0].qualname for task in found.tasks if not task.skipped]


def test_what_is_empty_on_purpose_is_no_task_and_is_listed_with_the_reason(tmp_path):
    found = untested(tmp_path, ON_PURPOSE)
    assert found.tasks == []
    for note, (reason, names) in zip(found.notes, REASONS.items(), strict=True):
        listed = ", ".join(f"m.py::{name}" for name in names.split())
        assert note.startswith(f"Left empty, since {reason}: {listed}.")


def test_only_its_own_name_makes_it_a_task(tmp_path):
    assert to_write(untested(tmp_path, ON_PURPOSE, "m.py")) == []
    assert to_write(untested(tmp_path, ON_PURPOSE, "m.py::legacy_export")) == ["legacy_export"]


def test_no_name_or_docstring_hides_a_stub(tmp_path):
    found = untested(tmp_path, UNWRITTEN)
    functions = ["unique", "parse", "pre_tax", "parse_webhook", "on_sale"]
    assert to_write(found) == [*functions, "BaseHook.pop", "NullVisitor.visit_all"]
    assert found.notes == []


def test_a_docstring_counts_in_a_script_without_spaces(tmp_path):
    source = 'def add(a, b):\n    "\u8fd4\u56de\u4e24\u6570\u4e4b\u548c"\n    ...\n'
    assert to_write(untested(tmp_path, source)) == ["add"]


SHOP = {
    "m.py": '''
        def key(x):
            raise NotImplementedError
        def later(x):
            raise NotImplementedError
        def before_save(x):
            raise NotImplementedError("not written")

        class Cache:
            def get(self):
                raise NotImplementedError
            def size(self):
                raise NotImplementedError
            def __len__(self):
                raise NotImplementedError
            def __del__(self):
                pass
        class Timed(Cache):
            def get(self):
                return super().get()
            def size(self):
                return 0
        class Plain(Cache):
            pass

        class Schema:
            def handle_error(self, error):
                """Deal with an error."""
            def default(self):
                pass
            def store(self, x):
                ...
            def load(self, x):
                self.handle_error(x)
                return x + 1
            def get(self, x):
                return self.default() or x + 1
            def save(self, x):
                self.store(x)

        class Stack:
            def __init__(self):
                pass
            def push(self, x):
                pass
            def top(self):
                pass
    ''',
    "test_import.py": "import m\nKEY = m.key(1)",
    "test_subclass.py": "from m import Plain\ndef test_lacking(): Plain().size()",
    "test_m.py": """
        from m import *
        def test_two():
            key(1)
            later(2)
        def test_message(): before_save(1)
        def test_base(): Cache().size()
        def test_super(): Timed().get()
        def test_hook(): assert Schema().load(1) == 1
        def test_passing(): assert Schema().get(0) and Stack()
        def test_default(): assert Schema().get(1) == 1
        def test_effect(): assert Schema().save(1)
        def test_stack():
            stack = Stack()
            stack.push(1)
            assert stack.top() == 1
    """,
}


@pytest.fixture(scope="module")
def planner(tmp_path_factory):
    with surveyed(project_in(write(tmp_path_factory.mktemp("shop"), SHOP))) as (planner, _):
        return planner


@pytest.mark.parametrize(
    ("test", "needed"),
    [
        ("test_two", "key later"),
        ("test_import.py", "key"),
        ("test_message", "before_save"),
        ("test_base", "Cache.size Cache.__len__"),
        ("test_super", "Cache.get Cache.__len__"),
        ("test_lacking", ""),
        ("test_hook", ""),
        ("test_default", ""),
        ("test_effect", "Schema.store"),
        ("test_stack", "Stack.__init__ Stack.push Stack.top"),
    ],
)
def test_the_stubs_that_a_failing_test_needs(planner, test, needed):
    stubs = Stubs(planner.sources, None, lambda: None)
    tested = stubs.reached(outcome_of(planner, "test_passing").lines)
    found = stubs.needed_by(outcome_of(planner, test), tested)
    assert {target.qualname for target in found} == set(needed.split())
