"""A probe that collects the tests, runs none, and says where their imports came from."""

import sys
from dataclasses import dataclass
from pathlib import Path

from pytest_lats.worker.protocol import Emit


@dataclass(frozen=True)
class ImportedFiles:
    tests: int
    in_copy: tuple[str, ...]  # from the project's root
    elsewhere: dict[str, str]  # the absolute path of each other module, by its name


@dataclass(frozen=True)
class ListImportedFiles:
    def start(self, root: Path, emit: Emit) -> object:
        return _ImportLister(root, emit)


class _ImportLister:
    def __init__(self, root: Path, emit: Emit) -> None:
        self._root, self._emit = root, emit

    def pytest_collection_modifyitems(self, items: list[object]) -> None:
        in_copy, elsewhere = [], {}
        for name, module in list(sys.modules.items()):
            if module is sys.modules["__main__"]:  # the worker; multiprocessing gives it an alias
                continue
            file = getattr(module, "__dict__", {}).get("__file__")  # wakes no lazy module
            if not isinstance(file, str) or not Path(file).is_absolute():
                continue
            path = Path(file).resolve()
            if path.is_relative_to(self._root):
                in_copy.append(path.relative_to(self._root).as_posix())
            else:
                elsewhere[name] = str(path)
        self._emit(ImportedFiles(len(items), tuple(in_copy), elsewhere))
        items.clear()
