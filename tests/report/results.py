"""Tasks that the terminal, the page and the CI comment are all tried on."""

from pytest_lats.result import TaskResult, Verdict

LATE = TaskResult(
    ("m.py::late",), ("t.py::late",), Verdict.SKIPPED, "Not reached.", stop="max-time"
)
SUITE = TaskResult(
    ("shop/cart.py",),
    (),
    Verdict.SOLVED,
    "Wrote 12 cases.",
    kind="suite",
    details={
        "cases": 12,
        "coverage": {"before": 0.25, "after": 0.999},
        "mutation_score": {"before": 0, "after": 0.68},
        "mutants": 200,
        "survivors": [{"line": line, "change": "`<` for `<=`"} for line in range(1, 65)],
        "missed_lines": list(range(1, 39)),
        "possible_bugs": ["Possible bug at shop/cart.py:3: it gives 1."],
        "untested": {"send": "it opens a socket"},
    },
)
