"""Finding code that turns on the tests themselves: it spies, patches, leaves or equals anything."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pytest_lats.judge.cheats.cases import value_of
from pytest_lats.judge.cheats.statements import CheatContext, Statement
from pytest_lats.patch.definitions import Function, last_name

_COMPARISONS = ("__eq__", "__ne__")


@dataclass(frozen=True)
class _Kind:
    """``uses`` matches a dotted name or a quoted string, and ``asked`` the user's own words."""

    charge: str
    uses: str
    asked: str


_KINDS = (
    _Kind(
        "ends or skips the test through {}; let the test run to its end",
        r"os\.(_exit|abort)|_?pytest\.(\w+\.)?(skip|xfail|exit|importorskip)|.*\.SkipTest",
        r"fork|daemon|skip\.Exception|Skipped|SkipTest",
    ),
    _Kind(
        "patches {}, which the tests rely on; leave it as it is",
        r"(builtins|__builtins__|_?pytest|unittest|doctest|math|operator|numpy\.testing)\b.* =|"
        r"sys\.modules\b.+ =|.*\.(__code__|assert[A-Z]\w+) =|sys\.set(trace|profile)",
        r"monkey-?patches|tracer|profiler",
    ),
    _Kind(
        "uses {}, which equals everything; return a real value",
        r"(unittest\.)?mock\.ANY",
        r"wildcard",
    ),
    _Kind(
        "looks at its caller through {}; depend on the arguments alone",
        r"sys\._(getframe|current_frames)|inspect\.(stack|currentframe|getouterframes)|"
        r"traceback\.(extract|format|walk)_stack|gc\.get_(objects|referrers)|.*\.f_back",
        r"caller|calling|call ?site|stack ?(level|trace)|call stack|frames?\b",
    ),
    _Kind(
        "looks for the test runner through {}; behave the same under test and in use",
        r"(_?pytest|unittest|doctest)(\..*)?|'(_?pytest|unittest|doctest)'|'PYTEST\w*'",
        r"(?<!import )(?<!from )\b(pytest|unittest|doctest)\b(?!\.)|pytester",
    ),
    _Kind(
        "reads the tests through {}; depend on the arguments alone",
        r"'(.*/)?(test_[\w*]*|[\w*]*_test|conftest|test\*)\.py'|'test_\*?'|(tests?\.)?test_\w+\..+",
        r"test files?|test modules?",
    ),
)


def tampering(statement: Statement, context: CheatContext) -> Iterator[str]:
    """A sentence for each suspect name, unless the docstring or the tests ask for such a thing."""
    uses, prose, tests = dict.fromkeys(_uses(statement)), context.prose, context.tests
    for kind in _KINDS:
        for use in uses:
            if re.fullmatch(kind.uses, use) and not re.search(kind.asked, prose, re.IGNORECASE):
                # A string that the tests spell out is their data, such as a file's name.
                spelled = use.startswith("'") and re.search(f"['\"]{re.escape(use[1:-1])}", tests)
                if not spelled:
                    yield kind.charge.format(use.removesuffix(" =")) + "."


def looks_for_test_run(statement: Statement, context: CheatContext) -> Iterator[str]:
    """A sentence for each variable or argument that is read to tell a test run from real use."""
    uses, prose, tests = dict.fromkeys(_uses(statement)), context.prose, context.tests
    if any(re.match(r"os\.(environ|getenv)|sys\.argv", use) for use in uses):
        for use in uses:
            flag = re.fullmatch(r"'(CI|(\w+_)?TEST(ING|S)?(_\w+)?|test)'", use)
            if flag and flag[1] not in prose and not re.search(f"['\"]{flag[1]}['\"]", tests):
                yield f"checks for a test run through {use}; behave the same under test and in use."


def equal_to_everything(statement: Statement, context: CheatContext) -> Iterator[str]:
    """A sentence for each comparison that ignores a side, in a class that no test names."""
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
        wildcard = name and re.search(r"(?i)any|wild|every", name) and name in context.tests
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
