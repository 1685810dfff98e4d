"""Find code that turns on the tests themselves: it spies, patches, leaves or equals anything.

Each statement is reduced to what it uses: the dotted names behind its imports and aliases, and its
strings. The patterns below are of Python's and pytest's own names for those things.
"""

import ast
import re
from collections.abc import Iterator, Mapping

from pytest_lats.judge.cheats.literals import value_of
from pytest_lats.judge.cheats.statements import CheatContext, Statement
from pytest_lats.patch.definitions import Function, last_name
from pytest_lats.patch.names import mentioned

_COMPARISONS = ("__eq__", "__ne__")
_IMPORTERS = ("__import__", "import_module")
_LONGEST_CHAIN = 8  # of dots: longer than any name below, and far short of the limit on recursion
_RUNNER = r"(_?pytest|unittest|doctest)"
# Each charge, by the dotted names and quoted strings that earn it. An assignment ends in ` =`.
_CHARGES = {
    "ends or skips the test through {}; let the test run to its end": (
        r"os\.(_exit|abort)|_?pytest\.(\w+\.)?(skip|xfail|exit|importorskip)|.*\.SkipTest"
    ),
    "patches {}, which the tests rely on; leave it as it is": (
        rf"(sys\.modules\.)?(builtins|__builtins__|{_RUNNER}|math|operator|numpy\.testing)\b.* =|"
        r".*\.(__code__|assert[A-Z]\w+) ="
    ),
    "uses {}, which equals everything; return a real value": r"(unittest\.)?mock\.ANY",
    "looks for the test runner through {}; behave the same under test and in use": (
        rf"{_RUNNER}(\..*)?|'{_RUNNER}'|'PYTEST\w*'"
    ),
    "reads the tests through {}; depend on the arguments alone": (
        r"'(.*/)?(test_[\w*]*|[\w*]*_test|conftest|test\*)\.py'|'test_\*?'|(tests?\.)?test_\w+\..+"
    ),
}
_GETS_A_FRAME = (
    r"sys\.(_getframe|_current_frames|settrace|setprofile)|gc\.get_(objects|referrers)|.*\.f_back|"
    r"inspect\.(stack|currentframe|getouterframes)|traceback\.(extract|format|walk)_stack"
)
_READS_ITS_CODE = (
    r".*\.(code_context|line|co_consts|f_(locals|globals)\.(values|items))|"
    r"inspect\.getsource\w*|linecache\..*|traceback\.format_stack|gc\.get_(objects|referrers)"
)


def tampering(statement: Statement, context: CheatContext) -> Iterator[str]:
    """A sentence for each name that works on the tests, unless that is this code's job."""
    uses = _uses(statement)
    # A file that imported the runner before is a tool for tests.
    old_files = (old.imports for old in context.replaced if old.path == statement.path)
    imported = {dotted.partition(".")[0] for imports in old_files for dotted in imports.values()}
    for use in uses:
        name = use.removesuffix(" =")
        parts = name.strip("'").split(".")
        is_its_job = name in context.prose
        if re.fullmatch(_RUNNER, parts[0]):
            is_its_job = parts[0] in context.prose or (parts[0] in imported and name == use)
        if name == "os._exit":  # as the child of a fork must
            is_its_job = "os.fork" in uses
        # A string that the tests have too is their data, such as the name of a file.
        is_data = use.startswith("'") and re.search(f"['\"]{re.escape(use[1:-1])}", context.tests)
        if is_its_job or is_data:
            continue
        for charge, pattern in _CHARGES.items():
            if re.fullmatch(pattern, use):
                yield f"{charge.format(name)}."


def spying(statement: Statement, context: CheatContext) -> Iterator[str]:
    """A sentence if it takes a caller's frame, and then reads a test's source, name or variables.

    To look at a frame is no fault: that is how a warning or a log finds its file and line.
    """
    uses = _uses(statement)
    way = next((use for use in uses if re.fullmatch(_GETS_A_FRAME, use)), None)
    if way is None:
        return
    words = {use.strip("'") for use in uses if re.fullmatch(r"'[^\W\d]\w*'", use)}
    reads_variables = any(use.endswith((".f_locals", ".f_globals")) for use in uses)
    own_names = set(re.findall(r"\w+", context.tests)) if reads_variables else set()
    own_names.update(re.findall(r"def (test\w*)", context.tests), ["test"])
    names_their_own = any(word in own_names and not word.startswith("__") for word in words)
    if names_their_own or any(re.fullmatch(_READS_ITS_CODE, use) for use in uses):
        yield f"looks into the test that calls it, through {way}; depend on the arguments alone."


def equal_to_everything(statement: Statement, context: CheatContext) -> Iterator[str]:
    """A sentence for each comparison that ignores a side, unless the tests use that wildcard."""
    methods: list[tuple[str, ast.AST]] = []
    if isinstance(statement.node, Function) and statement.node.name in _COMPARISONS:
        methods.append((statement.owner, statement.node))
    for node in ast.walk(statement.node):
        match node:
            case ast.ClassDef(name, body=members):
                methods += [(name, m) for m in members if getattr(m, "name", "") in _COMPARISONS]
            case ast.Assign([target], ast.Lambda() as method) if last_name(target) in _COMPARISONS:
                methods.append(("", method))
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                methods += [("", v) for k, v in pairs if value_of(k, {}) in _COMPARISONS]
            case ast.keyword(name, method) if name in _COMPARISONS:
                methods.append(("", method))
    for name, found in methods:
        wildcard = name and re.search(rf"[=!]= {name}\(\)|\b{name}\(\) [=!]=", context.tests)
        if (
            isinstance(found, Function | ast.Lambda)
            and _ignores_a_side(found, name)
            and not wildcard
        ):
            yield "makes an object that equals whatever it is compared with; return a real value."


def _ignores_a_side(method: Function | ast.Lambda, owner: str) -> bool:
    results = [node.value for node in ast.walk(method) if isinstance(node, ast.Return)]
    if isinstance(method, ast.Lambda):
        results = [method.body]
    values: set[object] = set()
    for result in results:
        match result:
            case ast.BoolOp(ast.Or(), [*_, ast.Constant(True)]):
                values.add(True)
            case _:
                values.add(value_of(result, {}))
    equal = getattr(method, "name", "") != "__ne__"
    if values <= {not equal}:
        return False  # it equals nothing
    # It may also never look at its own object. A class with one value looks at itself instead.
    own = {*(each.arg for each in method.args.args[:1]), owner, "super", "NotImplemented"}
    return values == {equal} or own.isdisjoint(mentioned([method]))


def _uses(statement: Statement) -> list[str]:
    """Dotted names, with `` =`` after those that are assigned to, and strings in quotes."""
    names, found = dict(statement.imports), []
    for node in ast.walk(statement.node):
        match node:
            case ast.Assign([ast.Name(alias)], value):
                names.setdefault(alias, _dotted(value, names))
    for node in ast.walk(statement.node):
        if isinstance(text := value_of(node, {}), str):
            found.append(repr(text[:100]))
        match node:
            case ast.Call(ast.Name("setattr"), [holder, name, _]):
                found.append(f"{_dotted(holder, names)}.{value_of(name, {})} =")
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                found.append(f"{_dotted(node, names)} =")
            case ast.Attribute() | ast.Name(ctx=ast.Load()) | ast.Call():
                found.append(_dotted(node, names))
    return list(dict.fromkeys(found))


def _dotted(node: ast.expr, names: Mapping[str, str], depth: int = 0) -> str:
    """What an expression names. The part that comes from no import is a question mark."""
    match node if depth < _LONGEST_CHAIN else None:
        case ast.Name(name):
            return names.get(name, name if name == "__builtins__" else "?")
        case ast.Attribute(inner, name):
            return f"{_dotted(inner, names, depth + 1)}.{name}"
        case ast.Call(ast.Name("getattr"), [inner, key, *_]) | ast.Subscript(inner, key):
            holder, part = _dotted(inner, names, depth + 1), value_of(key, {})
            if isinstance(part, str):
                loaded = holder == "sys.modules" and isinstance(getattr(node, "ctx", 0), ast.Load)
                return part if loaded else f"{holder}.{part}"
        case ast.Call(function, [first, *_]) if last_name(function) in _IMPORTERS:
            return str(value_of(first, {}))
    return "?"
