"""The search for inputs, and what it records of them."""

from tests.probes.suite.support import Module


def texts(cases):
    return ["\n".join(case.statements) for case in cases]


def test_a_boundary_and_a_message_are_aimed_at(tmp_path):
    source = """
        def postage(grams: int) -> int:
            if grams > 2000:
                raise ValueError(f"{grams - 2000} g over the limit")
            return 3 if grams <= 500 else 7
    """
    module = Module(tmp_path, source)
    assert module.survivors(module.explore())  # cases for coverage alone are not enough
    assert module.survivors(module.explore(mutants=module.mutants)) == []


def test_private_state_is_brought_out_by_further_steps(tmp_path):
    source = """
        class Tally:
            def __init__(self):
                self._total = 0

            def add(self, amount: int) -> int:
                self._total += amount
                return self._total

            def reset(self) -> bool:
                self._total = 0
                return True
    """
    module = Module(tmp_path, source)
    cases = module.explore(mutants=module.mutants)
    assert module.survivors(cases) == []
    assert any("reset()\nassert tally.add(" in text for text in texts(cases))


def test_an_argument_that_changes_is_checked_beside_the_result(tmp_path):
    source = """
        def take(queue: list[int]) -> int:
            return queue.pop()
    """
    [typical] = (case for case in Module(tmp_path, source).explore() if case.is_typical)
    assert typical.call == "take(queue)"
    assert [view for view, _ in typical.also] == ["queue"]


def test_no_argument_goes_against_its_hint_unless_the_code_checks_for_that(tmp_path):
    source = """
        def look_up(key: str) -> str:
            return "no key" if [key][0] is None else "a key"

        def strict(key: str) -> str:
            if not isinstance(key, str):
                raise TypeError("a key is text")
            return key
    """
    cases = Module(tmp_path, source).explore()
    assert {case.expected for case in cases if case.subject == "look_up"} == {"'a key'"}
    assert "TypeError" in {case.raises for case in cases}


def test_the_typical_use_reads_a_file_as_the_docs_show_it(tmp_path):
    source = """
        from pathlib import Path

        def settings(path: Path) -> dict:
            pairs = (line.partition(chr(61)) for line in path.read_text().splitlines())
            return {key: value for key, sign, value in pairs if sign}
    """
    cases = Module(tmp_path, source).explore(samples=("DOMAIN=example.org\n",))
    [typical] = (case for case in cases if case.is_typical)
    assert typical.expected == "{'DOMAIN': 'example.org'}"


def test_a_later_case_is_the_typical_use_with_one_thing_changed(tmp_path):
    source = """
        def label(name: str, city: str, copies: int) -> str:
            if copies > 40:
                return f"{name}, {city}: in bulk"
            return f"{name}, {city}"
    """
    cases = Module(tmp_path, source).explore()
    assert len(cases) > 1
    assert len({case.call.rpartition(",")[0] for case in cases}) == 1


def test_a_message_names_a_file_by_the_tests_own_variable(tmp_path):
    source = """
        from pathlib import Path

        def size(path: Path) -> str:
            return f"{path} has {len(path.read_text())} characters"
    """
    [typical] = (case for case in Module(tmp_path, source).explore() if case.is_typical)
    assert typical.expected.startswith("f'{path} has ")


def test_a_method_gets_no_test_that_checks_only_its_unchanged_argument(tmp_path):
    source = """
        class Sink:
            def take(self, items: list[int]) -> None:
                self._items = items
    """
    assert Module(tmp_path, source).explore() == []


def test_code_that_sets_variables_gets_an_environment_of_its_own(tmp_path):
    source = """
        import os

        def export(name: str) -> None:
            os.environ["SHOP_USER"] = name
    """
    [typical] = (case for case in Module(tmp_path, source).explore() if case.is_typical)
    assert typical.setup[0] == "monkeypatch.setattr(os, 'environ', {})"
    assert typical.statements[-1].startswith("assert os.environ == {'SHOP_USER': ")


def test_a_result_that_is_mostly_a_constant_is_written_by_its_name(tmp_path):
    source = """
        import os

        DEFAULTS = {"cache": os.path.expanduser("~/.app/"), "retries": 3}

        def settings(retries: int) -> dict:
            return {**DEFAULTS, "retries": retries + 100}
    """
    [typical] = (case for case in Module(tmp_path, source).explore() if case.is_typical)
    assert typical.expected.startswith("{**DEFAULTS, 'retries': 1")
