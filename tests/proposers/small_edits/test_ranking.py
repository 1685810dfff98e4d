"""The order in which edits come, given the lines that tests ran. No test is run."""

import math
import textwrap
from itertools import islice

from pytest_lats.patch.target import Target
from pytest_lats.proposers.small_edits.ranking import EditQueue
from pytest_lats.tasks.access import find_access
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Ending, Outcome, Run, Status
from tests.support.projects import runner_for, write


def edits(folder, body, failing, passing=()):
    """The edits of `f`, as they leave the queue. One test fails and one passes."""
    write(folder, {"m.py": f"def f(a, b):\n{textwrap.indent(body, '    ')}\n"})
    with runner_for(folder, workers=1) as executor:
        sources = Sources(executor.project.sources, find_access(executor.project, (), []))
    outcomes = [
        Outcome("t::bad", Status.FAILED, lines={"m.py": frozenset(failing)}),
        Outcome("t::good", Status.PASSED, lines={"m.py": frozenset(passing)}),
    ]
    survey = Run(Ending.FINISHED, {each.id: each for each in outcomes})
    queue = EditQueue(sources, survey, ["t::bad"], lambda _: True, lambda: None)
    queue.add(Target("m.py", "f"), 1)
    return iter(lambda: queue.pop(0, math.inf), None)


def test_lines_choose_whole_statements_and_a_header_leaves_out_its_block(tmp_path):
    found = list(edits(tmp_path, "if a > 1:\n  return a * 3\nreturn (b +\n  4)", failing={2, 4}))
    descriptions = [each.edit.description for each in found]
    assert "changed `a > 1` to `a >= 1`" in descriptions
    assert "changed `4` to `5`" in descriptions
    assert "changed `3` to `4`" not in descriptions
    assert found == sorted(found, key=lambda each: each.order)


def test_the_end_of_a_long_function_is_edited_first_if_it_is_most_suspect(tmp_path):
    body = "".join(f"b = b > a * {n}\n" for n in range(900)) + "return a < b"
    [first] = islice(edits(tmp_path, body, failing=range(2, 903), passing=range(2, 902)), 1)
    assert first.edit.description == "changed `a < b` to `a <= b`"
