"""Repairs in small projects on Django, on FastAPI, and in a uv workspace, each in its own venv.

python -m tests.benchmarks.frameworks [--uv PATH] [django] [fastapi] [workspace]

Each project has two bugs, planted one at a time: a small edit must mend the first, and a scripted
model's reply the second. Plain pytest then has the last word.
"""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.projects import fill, run_pytest, write
from tests.support.server import ScriptedServer

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Bug:
    path: str
    right: str
    wrong: str

    @property
    def reply(self):
        return f"{self.path}\n<<<<<<< SEARCH\n{self.wrong}\n=======\n{self.right}\n>>>>>>> REPLACE"


@dataclass(frozen=True)
class Sample:
    files: dict
    for_an_edit: Bug
    for_a_model: Bug


def pyproject(name, needs, more=""):
    return f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {needs!r}\n{more}'


DJANGO = Sample(
    {
        "pyproject.toml": pyproject(
            "library",
            ["django", "pytest-django"],
            '[tool.pytest.ini_options]\nDJANGO_SETTINGS_MODULE = "site_settings"\n',
        ),
        "manage.py": "",
        "site_settings.py": """
            from pathlib import Path

            HERE = Path(__file__).parent
            SECRET_KEY = "for tests"
            INSTALLED_APPS = ["loans"]
            ROOT_URLCONF = "loans.views"
            DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
            DATABASES = {
                "default": {
                    "ENGINE": "django.db.backends.sqlite3",
                    "NAME": HERE / "db.sqlite3",
                    "TEST": {"NAME": HERE / "test.sqlite3"},
                }
            }
        """,
        "loans/__init__.py": "",
        "loans/models.py": """
            from django.db import models

            class Loan(models.Model):
                title = models.CharField(max_length=50)
                days = models.IntegerField()

                def fine(self):
                    return max(self.days - 14, 0) * 20
        """,
        "loans/views.py": """
            from django.http import JsonResponse
            from django.urls import path

            from loans.models import Loan

            def overdue(request):
                loans = Loan.objects.filter(days__gt=14).order_by("-days")
                return JsonResponse({"loans": [[loan.title, loan.fine()] for loan in loans]})

            urlpatterns = [path("overdue/", overdue)]
        """,
        "tests/test_loans.py": """
            import pytest
            from loans.models import Loan

            @pytest.mark.django_db
            def test_overdue(client):
                for title, days in [("Emma", 15), ("Kim", 14), ("Ulysses", 20)]:
                    Loan.objects.create(title=title, days=days)
                assert client.get("/overdue/").json()["loans"] == [["Ulysses", 120], ["Emma", 20]]

            @pytest.mark.django_db
            def test_nothing_is_overdue(client):
                assert client.get("/overdue/").json() == {"loans": []}

            def test_no_fine_in_time():
                assert Loan(days=3).fine() == 0
        """,
    },
    Bug("loans/models.py", "self.days - 14", "self.days + 14"),
    Bug(
        "loans/views.py",
        '    loans = Loan.objects.filter(days__gt=14).order_by("-days")',
        "    loans = Loan.objects.all()",
    ),
)
FASTAPI = Sample(
    {
        "pyproject.toml": pyproject(
            "stock",
            ["fastapi", "httpx", "pytest-asyncio"],
            '[tool.pytest.ini_options]\nasyncio_mode = "auto"\npythonpath = ["."]\n',
        ),
        "app.py": """
            import asyncio

            from fastapi import FastAPI, HTTPException
            from pydantic import BaseModel

            app = FastAPI()
            STOCK = {"tea": 5}

            class Order(BaseModel):
                item: str
                count: int

            def left_after(order: Order) -> int:
                return STOCK[order.item] - order.count

            @app.post("/quotes")
            async def quote(order: Order):
                if order.item not in STOCK:
                    raise HTTPException(404, f"no {order.item}")
                return {"left": await asyncio.to_thread(left_after, order)}
        """,
        "tests/test_app.py": """
            import httpx
            import pytest
            from app import app

            @pytest.fixture
            async def client():
                transport = httpx.ASGITransport(app)
                async with httpx.AsyncClient(transport=transport, base_url="http://app") as client:
                    yield client

            @pytest.mark.parametrize(("count", "left"), [(2, 3), (5, 0)])
            async def test_quote(client, count, left):
                answer = await client.post("/quotes", json={"item": "tea", "count": count})
                assert answer.json() == {"left": left}

            async def test_unknown_item(client):
                answer = await client.post("/quotes", json={"item": "jam", "count": 1})
                assert (answer.status_code, answer.json()) == (404, {"detail": "no jam"})
        """,
    },
    Bug("app.py", "] - order.count", "] + order.count"),
    Bug(
        "app.py",
        '        raise HTTPException(404, f"no {order.item}")',
        '        return {"left": None}',
    ),
)
BUILD = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
WORKSPACE = Sample(
    {
        "pyproject.toml": pyproject(
            "everything",
            ["cart", "pytest"],
            '[tool.uv.workspace]\nmembers = ["packages/*"]\n[tool.uv.sources]\n'
            "cart = { workspace = true }\nmoney = { workspace = true }\n",
        ),
        "packages/money/pyproject.toml": pyproject("money", [], BUILD),
        "packages/money/src/money/__init__.py": """
            def discounted(cents: int, percent: int) -> int:
                return cents - cents * percent // 100

            def show(cents: int) -> str:
                return f"${cents / 100:,.2f}"
        """,
        "packages/cart/pyproject.toml": pyproject("cart", ["money"], BUILD),
        "packages/cart/src/cart/__init__.py": """
            from money import discounted, show

            def total(prices: list[int], percent: int = 0) -> str:
                return show(discounted(sum(prices), percent))
        """,
        "packages/cart/tests/test_cart.py": """
            from cart import total

            def test_total():
                assert total([100_000, 50]) == "$1,000.50"

            def test_discount():
                assert total([1000], 10) == "$9.00"
                assert total([400], 25) == "$3.00"
                assert total([49], 2) == "$0.49"  # or no test would say which way to round
        """,
    },
    Bug("packages/money/src/money/__init__.py", "cents - cents", "cents + cents"),
    Bug(
        "packages/money/src/money/__init__.py",
        '    return f"${cents / 100:,.2f}"',
        "    return str(cents)",
    ),
)
SAMPLES = {"django": DJANGO, "fastapi": FASTAPI, "workspace": WORKSPACE}


def is_repaired(folder, bug, server, *args, cwd=None):
    python, file = folder / ".venv/bin/python", folder / bug.path
    right = file.read_text()
    file.write_text(right.replace(bug.right, bug.wrong))
    # Python would take old bytecode for a file of the same size that is written within a second.
    how = {"python": python, "PYTHONDONTWRITEBYTECODE": "1"}
    assert run_pytest(folder, **how).status == 1
    done = fill(folder, server, "--lats-apply", *args, cwd=cwd, **how)
    passes = done.status == 0 and run_pytest(folder, **how).status == 0
    is_as_before = file.read_text() == right
    file.write_text(right)
    if not (passes and is_as_before):
        print(done.output)
    return passes and is_as_before


def checks(sample, folder, uv):
    write(folder, sample.files)
    subprocess.run([uv, "sync", "-q", "--python", sys.executable], cwd=folder, check=True)
    subprocess.run([uv, "pip", "install", "-q", "--python", ".venv", ROOT], cwd=folder, check=True)
    yield "by a small edit", is_repaired(folder, sample.for_an_edit, None)
    with ScriptedServer([sample.for_a_model.reply]) as server:
        yield "by a model", is_repaired(folder, sample.for_a_model, server, "--lats-no-edits")
    if sample is WORKSPACE:
        member = folder / "packages/cart"
        yield "from a member's folder", is_repaired(folder, sample.for_an_edit, None, cwd=member)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SAMPLES))
    parser.add_argument("--uv", default="uv")
    options = parser.parse_args()
    results = []
    for name in options.names:
        with tempfile.TemporaryDirectory() as temp:
            for check, passed in checks(SAMPLES[name], Path(temp, name), options.uv):
                results.append(passed)
                print(f"{'ok  ' if passed else 'FAIL'} {name}: {check}", flush=True)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
