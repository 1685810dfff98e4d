"""Begun replies, shortened from what the embedded model really went on to write."""

import pytest

from pytest_lats.errors import Rejected
from tests.support.replies import edited

POLY = "import math\n\n\ndef poly(xs: list, x: float):\n    return sum(xs) * x\n\n\n"
HEADER = 'def find_zero(xs: list):\n    """ xs are coefficients of a polynomial.\n    """\n'
BISECTION = """\
    # Find the largest non-zero coefficient
    largest_coeff = max(xs, key=lambda x: abs(x))
    index = xs.index(largest_coeff)
{}
    # Bisection method
    while b - a > 2 * eps:
        m = (a + b) / 2
    return (a + b) / 2
"""
OWN_POLY = """
def poly(xs: list, x: float):
    \"\"\"Evaluates polynomial with coefficients xs at point x.\"\"\"
    return sum([coeff * math.pow(x, i) for i, coeff in enumerate(xs)])"""


def continued(body, rest, cut=False):
    files = {"m.py": POLY + HEADER + body}
    reply = f"```python\n{HEADER}{rest}"
    return edited(files, reply, "m.py::find_zero", cut=cut, small=True)["m.py"]


def test_a_stub_gets_the_body_and_the_users_helper_is_not_rewritten():
    text = continued("    ...\n", BISECTION.format("    ") + OWN_POLY)
    assert text == POLY + HEADER + BISECTION.format("")


def test_a_repair_that_rewrites_the_body_is_taken_less_its_remarks():
    text = continued("    begin, end = -1., 1.\n    return begin\n", BISECTION.format("    "))
    code = [line for line in BISECTION.format("").splitlines(True) if "#" not in line]
    assert text == POLY + HEADER + "".join(code)


def test_a_body_that_runs_into_the_token_limit_is_refused():
    rest = "    left = 0\n    while abs(poly(xs, left)) > 0.0001:\n        left += 1\n"
    with pytest.raises(Rejected, match="cut off"):
        continued("    ...\n", rest, cut=True)
