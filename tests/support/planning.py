"""A planner over a real coverage run of a small project."""

import contextlib
import os
import sys

from pytest_lats.executors.command import Command
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.executors.project import Project
from pytest_lats.patch.target import Target
from pytest_lats.settings import Settings
from pytest_lats.tasks.access import find_access
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Ending, Run
from pytest_lats.worker.protocol import RunRequest, Selection
from tests.support.projects import clean_environ


def project_in(folder, *args, opened=(), **environ):
    path = tuple(map(os.path.abspath, sys.path))
    return Project.read(Command(folder, folder, args, clean_environ(**environ), path), opened)


def planner_of(project, survey=None, *, named=(), recent=None, check_clock=lambda: None):
    access = find_access(project, (), [Target.parse(each) for each in named])
    sources = Sources(project.sources, access)
    survey = survey or Run(Ending.FINISHED)
    return Planner(project, access, sources, survey, recent or {}, check_clock)


@contextlib.contextmanager
def surveyed(project):
    """The planner, and the executor that made its survey."""
    with LocalExecutor(project, Settings(workers=1)) as executor:
        survey = executor.submit(RunRequest({}, Selection.USERS, 300, coverage=True)).result()
        assert survey.outcomes, survey.output
        yield planner_of(project, survey), executor


def failures(planner):
    return [planner.survey.outcomes[test] for test in planner.survey.having("failed")]


def outcome_of(planner, name):
    [found] = [each for test, each in planner.survey.outcomes.items() if test.endswith(name)]
    return found


def task_of(planner, name):
    [task] = planner.tasks([outcome_of(planner, name)])
    return task
