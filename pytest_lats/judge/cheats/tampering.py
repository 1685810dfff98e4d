"""Finding code that turns on the tests themselves: it spies, patches, leaves or equals anything."""

import ast
import re
from collections.abc import Iterator, Mapping

from pytest_lats.judge.cheats.cases import value_of
from pytest_lats.judge.cheats.statements import CheatContext, Statement
from pytest_lats.patch.definitions import Function, last_name

_COMPARISONS = ("__eq__", "__ne__")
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
    uses = dict.fromkeys(_uses(statement))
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
        if is_its_job or _is_in_the_tests(use, context):  # their data, such as a file's name
            continue
        for charge, pattern in _CHARGES.items():
            if re.fullmatch(pattern, use):
                yield f"{charge.format(name)}."


def spying(statement: Statement, context: CheatContext) -> Iterator[str]:
    """A sentence if it takes a caller's frame, and then reads a test's source, name or variables.

    To look at a frame is no fault: that is how a warning or a log finds its file and line.
    """
    uses = dict.fromkeys(_uses(statement))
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


def _is_in_the_tests(use: str, context: CheatContext) -> bool:
    return use.startswith("'") and bool(re.search(f"['\"]{re.escape(use[1:-1])}", context.tests))


def looks_for_test_run(statement: Statement, context: CheatContext) -> Iterator[str]:
    """A sentence for each variable or argument that is read to tell a test run from real use."""
    uses = dict.fromkeys(_uses(statement))
    if any(re.match(r"os\.(environ|getenv)|sys\.argv", use) for use in uses):
        for use in uses:
            flag = re.fullmatch(r"'(CI|(\w+_)?TEST(ING|S)?(_\w+)?|test)'", use)
            if flag and flag[1] not in context.prose and not _is_in_the_tests(use, context):
                yield f"checks for a test run through {use}; behave the same under test and in use."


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
    nodes = list(ast.walk(method))
    results = [node.value for node in nodes if isinstance(node, ast.Return)]
    if isinstance(method, ast.Lambda):
        results = [method.body]
    always = getattr(method, "name", "") != "__ne__"
    last = [
        r.values[-1] if isinstance(r, ast.BoolOp) and isinstance(r.op, ast.Or) else r
        for r in results
    ]
    if last and all(value_of(result, {}) is always for result in last):
        return True
    # A comparison that never looks at its own object, other than that of a class with one value.
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    own = {argument.arg for argument in method.args.args[:1]} | {owner, "super"}
    refuses = all(value_of(result, {}) is (not always) for result in results)
    return not used & (own | {"NotImplemented"}) and not refuses


def _uses(statement: Statement) -> Iterator[str]:
    """Dotted names, with `` =`` after those that are assigned to, and strings in quotes."""
    nodes = list(ast.walk(statement.node))
    names = dict(statement.imports)
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            names.setdefault(target.id, _dotted(node.value, names))
    for node in nodes:
        if isinstance(text := value_of(node, {}), str):
            yield repr(text[:100])
        match node:
            case ast.Call(ast.Name("setattr"), [holder, name, _]):
                yield f"{_dotted(holder, names)}.{value_of(name, {})} ="
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                yield f"{_dotted(node, names)} ="
            case ast.Attribute() | ast.Name(ctx=ast.Load()) | ast.Call():
                yield _dotted(node, names)


def _dotted(node: ast.expr, names: Mapping[str, str], depth: int = 0) -> str:
    """What an expression names. The part that comes from no import is a question mark."""
    match node if depth < 8 else None:
        case ast.Name(name):
            return names.get(name, name if name == "__builtins__" else "?")
        case ast.Attribute(inner, name):
            return f"{_dotted(inner, names, depth + 1)}.{name}"
        case ast.Call(ast.Name("getattr"), [inner, key, *_]) | ast.Subscript(inner, key):
            holder, part = _dotted(inner, names, depth + 1), value_of(key, {})
            if isinstance(part, str):
                loaded = holder == "sys.modules" and isinstance(getattr(node, "ctx", 0), ast.Load)
                return part if loaded else f"{holder}.{part}"
        case ast.Call(function, [first, *_]) if last_name(function) in (
            "__import__",
            "import_module",
        ):
            return str(value_of(first, {}))
    return "?"
