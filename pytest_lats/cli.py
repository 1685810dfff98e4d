"""The ``pytest-lats`` command."""

import argparse
import sys
from collections.abc import Sequence

from pytest_lats.errors import LatsError, SettingsError
from pytest_lats.github import command as propose
from pytest_lats.report.escaping import visible

_ASK_SETTINGS = ["model", "base-url", "strategy", "n", "iterations", "c"]
_ASK_SETTINGS += ["max-tokens", "max-time", "max-cost", "price"]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="pytest-lats", description="See also: pytest --help")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    publish = commands.add_parser("propose", help="publish the fix in a report, from CI")
    propose.add_arguments(publish)
    publish.set_defaults(run=propose.run)
    ask = commands.add_parser("ask", help="search for the best answer to a task in words")
    ask.add_argument("task", metavar="TASK")
    for name in _ASK_SETTINGS:
        ask.add_argument(f"--{name}", f"--lats-{name}", help=f"as pytest's --lats-{name}")
    ask.set_defaults(run=_ask)
    args = parser.parse_args(argv)
    try:
        return int(args.run(args))
    except LatsError as error:
        _say(str(error))
        return 4 if isinstance(error, SettingsError) else 1
    except KeyboardInterrupt:
        return 130


def _ask(args: argparse.Namespace) -> int:
    from pytest_lats.api import search

    if not args.task.strip():
        raise SettingsError('The task is empty: say what you want, as in pytest-lats ask "TASK".')
    result = search(args.task, vars(args), _say)
    print(visible(result.answer))
    _say(f"value {result.value:.2f}, candidates scored: {result.nodes_explored}")
    return 0


def _say(message: str) -> None:
    print(f"pytest-lats: {' '.join(visible(message).split())}", file=sys.stderr)
