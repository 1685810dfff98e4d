"""The imports, helpers and constants that come with a target."""

import pytest

from pytest_lats.errors import Rejected
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.splicing.splice import spliced

STUB = "def f(x):\n    ...\n"


def above(top, code, path="src/pkg/m.py"):
    """What stands above the target afterwards."""
    file = spliced(SourceFile(path, (top + STUB).encode()), code, ["f"], small=True)
    return file.text.partition("def f(x)")[0]


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ("", "import re\n\n\n"),
        ("import re\n", "import re\n"),
        ("# About f.\n", "import re\n\n\n# About f.\n"),
        ("#!/bin/python\n# coding: utf-8\n", "#!/bin/python\n# coding: utf-8\n\nimport re\n\n\n"),
        ("# Licence.\n\n\n", "# Licence.\n\nimport re\n\n\n"),
        (
            '"""Doc."""\nfrom __future__ import annotations\n\n',
            '"""Doc."""\nfrom __future__ import annotations\n\nimport re\n\n',
        ),
        (
            "import os\nimport sys\n\nimport yaml\n",
            "import os\nimport re\nimport sys\n\nimport yaml\n",
        ),
        ("from . import a\n", "import re\n\nfrom . import a\n"),
        ("try:\n import re\nexcept E:\n re = 0\n", "try:\n import re\nexcept E:\n re = 0\n"),
    ],
)
@pytest.mark.parametrize("imports", ["", "import os, re\nimport re\n"])
def test_one_import_lands_in_the_right_place(top, expected, imports):
    assert above(top, f"{imports}def f(x): return re.escape(x)") == expected


@pytest.mark.parametrize(
    ("top", "code", "added"),
    [
        ("", "def f(x): return Counter(deque(x))", "from collections import Counter, deque"),
        ("", "def f(x):\n y: List = x\n return y", "from typing import List"),
        ("", "from typing import List\ndef f(x): return x", ""),
        ("", "def f(x): return datetime.now()", "from datetime import datetime"),
        ("", "def f(x): return datetime.date(x)", "import datetime"),
        ("", "def f(x): return string.lower()", ""),
        ("", "def f(x):\n time = x\n return time.time()", ""),
        ("", "from math import *\ndef f(x): return hypot(x)", "from math import hypot"),
        ("", "import numpy as np\ndef f(x): return np.sum(x)", "import numpy as np"),
        ("", "from pkg.m import g\ndef f(x): return g(x)", ""),
        ("", "from .m import g\ndef f(x): return g(x)", ""),
        ("", "from . import m\ndef f(x): return m.g(x)", ""),
        ("", "from .other import g\ndef f(x): return g(x)", "from .other import g"),
        ("import xml.dom\n", "import xml.sax\ndef f(x): return xml.sax.parse(x)", "import xml.sax"),
        (
            "if TYPE_CHECKING:\n from a import B\n",
            "from a import B\ndef f(x): B()",
            "from a import B",
        ),
    ],
)
def test_only_what_is_used_is_imported(top, code, added):
    assert above(top, code).replace(top, "").strip() == added


def test_a_module_named_like_a_standard_one_may_import_it():
    assert (
        above("", "import json\ndef f(x): return json.loads(x)", "pkg/json.py")
        == "import json\n\n\n"
    )


def test_helpers_come_with_what_they_use_and_demo_code_does_not():
    code = """
import math, os
TABLE = {}
for i in range(3):
  TABLE[i] = i
UNUSED = 1
def helper(y):
  return math.floor(TABLE[y])
def f(x): return helper(x) + kept(x)
def kept(y): return 'changed'
x = 2
TABLE[9] = f(x)
print(TABLE.pop(0))
"""
    assert above("def kept(y): return 0\n\n\n# About f.\n", code) == (
        "import math\n\nTABLE = {}\nfor i in range(3):\n    TABLE[i] = i\n\n\n"
        "def kept(y): return 0\n\n\n"
        "def helper(y):\n    return math.floor(TABLE[y])\n\n\n# About f.\n"
    )


def test_a_constant_follows_what_it_is_built_from():
    file = SourceFile("m.py", f"{STUB}BASE = 2\n".encode())
    scope = {}
    exec(spliced(file, "TWICE = BASE * 2\ndef f(x): return TWICE").text, scope)
    assert scope["f"](0) == 4


def test_a_module_and_its_member_cannot_share_a_name():
    with pytest.raises(Rejected, match="has `import time`"):
        above("import time\n", "from time import time\ndef f(x): return time()")
