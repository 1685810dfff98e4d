"""A probe given by its entry point, until the last of its users is typed."""

import importlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_lats.worker.protocol import Emit


@dataclass(frozen=True)
class EntryProbe:
    entry: str  # "module:function"
    payload: Any = None

    def start(self, root: Path, emit: Emit) -> object:
        module, _, name = self.entry.partition(":")
        function = getattr(importlib.import_module(module), name)
        payload = json.loads(json.dumps(self.payload))
        return function(payload, lambda data: emit(json.loads(json.dumps(data))))
