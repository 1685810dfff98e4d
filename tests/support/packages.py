"""A made-up package whose functions are all stubs, and call each other once they are written."""

import re

from tests.support.projects import fenced

MODULES = ("base", "middle", "top")


class Package:
    """Function ``n`` adds ``n`` to what function ``n // 2`` gives, and has one test."""

    def __init__(self, size, words=0):
        self.numbers = range(1, size + 1)
        self._filler = " It is exact." * words

    def path(self, n):
        return f"pack/{MODULES[(n - 1) * len(MODULES) // len(self.numbers)]}.py"

    def value(self, n, x):
        return x + n if n == 1 else self.value(n // 2, x) + n

    def body(self, n, error=0):
        inner = "x" if n == 1 else f"step_{n // 2}(x)"
        return f"def step_{n}(x):\n    return {inner} + {n + error}"

    def files(self):
        files = {"pack/__init__.py": "", "test_pack.py": ""}
        for n in self.numbers:
            module = self.path(n).removesuffix(".py").replace("/", ".")
            users = {self.path(user) for user in (2 * n, 2 * n + 1) if user in self.numbers}
            for path in sorted({*users, "test_pack.py"} - {self.path(n)}):
                files[path] = f"from {module} import step_{n}\n{files.get(path, '')}"
        for n in self.numbers:
            summary = f"Add {n} to {'x' if n == 1 else f'step {n // 2} of x'}.{self._filler}"
            stub = f'\n\ndef step_{n}(x):\n    """{summary}"""\n    raise NotImplementedError\n'
            files[self.path(n)] = files.get(self.path(n), "") + stub
            checks = "".join(f"    assert step_{n}({x}) == {self.value(n, x)}\n" for x in (0, 100))
            files["test_pack.py"] += f"\n\ndef test_{n}():\n{checks}"
        return files

    def unwritten_in(self, message):
        listed = message.partition("Not written yet:")[2].partition("\n\n")[0]
        return [int(n) for n in re.findall(r"`step_(\d+)`", listed)]

    def reply(self, errors):
        """``errors`` has, for each function to write, how far off it is."""
        parts = [f"{self.path(n)}\n{fenced(self.body(n, off))}" for n, off in errors.items()]
        return "\n".join(parts) or "I have nothing to write."
