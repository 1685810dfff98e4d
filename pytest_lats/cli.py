"""The ``pytest-lats`` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version

from pytest_lats.errors import LatsError, SettingsError
from pytest_lats.github import command as propose
from pytest_lats.redact import redact
from pytest_lats.report.escaping import visible

_MODEL_SETTINGS = ("model", "base-url", "effort", "price")
_SEARCH_SETTINGS = ("strategy", "n", "iterations", "c", "max-tokens", "max-time", "max-cost")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args, others = parser.parse_known_args(argv)
    if others and args.command != "doctor":
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        if args.command == "doctor":
            from pytest_lats import doctor

            return doctor.run(others)
        if args.command == "ask":
            return _ask(args)
        return propose.run(args)
    except LatsError as error:
        _say(str(error))
        return 4 if isinstance(error, SettingsError) else 1
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pytest-lats", description="See also: pytest --help")
    parser.add_argument("--version", action="version", version=f"%(prog)s {version(parser.prog)}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser(
        "doctor",
        help="check the settings, the model and the private copy",
        usage="pytest-lats doctor [pytest's arguments]",
        description="Check a set-up. Give it the arguments that you would give to pytest.",
    )
    propose.add_arguments(commands.add_parser("propose", help="publish a report's fix, from CI"))
    ask = commands.add_parser("ask", help="search for the best answer to a task in words")
    ask.add_argument("task", metavar="TASK")
    for name in (*_MODEL_SETTINGS, *_SEARCH_SETTINGS):
        ask.add_argument(f"--{name}", f"--lats-{name}", help=f"as pytest's --lats-{name}")
    return parser


def _ask(args: argparse.Namespace) -> int:
    from pytest_lats.api import search

    if not args.task.strip():
        raise SettingsError('The task is empty: say what you want, as in pytest-lats ask "TASK".')
    result = search(args.task, vars(args), _say)
    print(visible(redact(result.answer)))
    _say(f"value {result.value:.2f}, candidates scored: {result.nodes_explored}")
    return 0


def _say(message: str) -> None:
    print(f"pytest-lats: {' '.join(visible(redact(message)).split())}", file=sys.stderr)
