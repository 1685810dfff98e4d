"""Tables of what Python programmers write in place of what they meant, with a weight for each.

The weights are model-written estimates, and only their order and rough ratios matter.
"""

import ast

# The first two of an ordering, and the first of any other row, are standard mutants.
COMPARISONS: dict[type[ast.cmpop], dict[str, float]] = {
    ast.Lt: {"<=": 0.9, ">=": 0.5, ">": 0.8, "==": 0.45, "!=": 0.3},
    ast.LtE: {"<": 0.9, ">": 0.5, ">=": 0.8, "==": 0.45, "!=": 0.3},
    ast.Gt: {">=": 0.9, "<=": 0.5, "<": 0.8, "==": 0.45, "!=": 0.3},
    ast.GtE: {">": 0.9, "<": 0.5, "<=": 0.8, "==": 0.45, "!=": 0.3},
    ast.Eq: {"!=": 0.9, "<=": 0.45, ">=": 0.45, "<": 0.4, ">": 0.4, "in": 0.3, "is": 0.15},
    ast.NotEq: {"==": 0.9, "<": 0.45, ">": 0.45, "<=": 0.4, ">=": 0.4, "not in": 0.3},
    ast.In: {"not in": 0.9, "==": 0.3},
    ast.NotIn: {"in": 0.9, "!=": 0.3},
    ast.Is: {"is not": 0.9, "==": 0.5},
    ast.IsNot: {"is": 0.9, "!=": 0.5},
}

# The first of each row is the standard mutant.
ARITHMETIC: dict[type[ast.operator], dict[str, float]] = {
    ast.Add: {"-": 0.85, "*": 0.55, "/": 0.3, "//": 0.3, "%": 0.3, "**": 0.2, "|": 0.1},
    ast.Sub: {"+": 0.85, "*": 0.45, "/": 0.4, "//": 0.4, "%": 0.4, "**": 0.2, "^": 0.1},
    ast.Mult: {"/": 0.6, "+": 0.6, "**": 0.6, "//": 0.5, "-": 0.4, "%": 0.3},
    ast.Div: {"*": 0.7, "//": 0.85, "%": 0.5, "-": 0.35, "+": 0.3},
    ast.FloorDiv: {"*": 0.6, "/": 0.85, "%": 0.7, "-": 0.35, "+": 0.3},
    ast.Mod: {"//": 0.7, "/": 0.5, "*": 0.4, "-": 0.3, "+": 0.3},
    ast.Pow: {"*": 0.8, "+": 0.3, "/": 0.2},
    ast.MatMult: {"*": 0.8},
    ast.BitAnd: {"|": 0.85, "^": 0.5, "-": 0.3, "%": 0.2},
    ast.BitOr: {"&": 0.85, "^": 0.5, "-": 0.3, "+": 0.2},
    ast.BitXor: {"|": 0.6, "&": 0.6, "**": 0.6, "-": 0.3},
    ast.LShift: {">>": 0.85},
    ast.RShift: {"<<": 0.85},
}

# Names that stand in for each other. A family of two is a pair of opposites.
FAMILIES = [
    family.split()
    for family in (
        *("min max", "any all", "floor ceil", "lower upper", "startswith endswith"),
        *("lstrip rstrip", "ljust rjust", "islower isupper", "heappush heappushpop"),
        *("nlargest nsmallest", "bisect_left bisect_right", "issubset issuperset"),
        *("removeprefix removesuffix", "takewhile dropwhile", "union intersection"),
        *("sum len min max", "int float round abs str", "round floor ceil int trunc"),
        *("sorted reversed list set tuple", "map filter filterfalse", "bin hex oct str"),
        *("ord chr int", "str repr format", "zip zip_longest product", "copy deepcopy clear"),
        *("combinations permutations combinations_with_replacement", "sin cos tan"),
        *("log log2 log10 exp sqrt", "isinstance issubclass hasattr getattr"),
        *("lower upper swapcase title capitalize casefold", "strip lstrip rstrip"),
        *("split rsplit splitlines partition rpartition", "find rfind index rindex count"),
        *("isalpha isalnum isdigit isdecimal isspace islower isupper", "keys values items"),
        *("append extend add update appendleft remove discard", "pop popleft popitem remove"),
        *("get pop setdefault", "sort reverse clear", "match search fullmatch"),
        *("union intersection difference symmetric_difference", "start end span group"),
        *("year month day", "days seconds microseconds", "name stem suffix parent"),
        "ValueError TypeError KeyError IndexError AttributeError RuntimeError",
    )
]

MIRRORS = str.maketrans("()[]{}<>", ")(][}{><")
COMMON_STRINGS = ("", " ", ",", ", ", "\n", "-", "_", ".")
CHARACTERS = (
    "([{<",
    ")]}>",
    "+-",
    "01",
    "/\\",
    "'\"",
)  # each stands in for the others of its group

# Steps that get forgotten. "{}" is an argument and "{atom}" a receiver.
WRAPPERS = {
    "abs({})": 0.36,
    "len({})": 0.3,
    "sorted({})": 0.3,
    "int({})": 0.28,
    "str({})": 0.26,
    "list({})": 0.26,
    "sum({})": 0.24,
    "set({})": 0.24,
    "float({})": 0.22,
    "round({})": 0.22,
    "tuple({})": 0.18,
    "max({})": 0.15,
    "min({})": 0.15,
    "reversed({})": 0.15,
    "bool({})": 0.1,
    "max({}, 0)": 0.1,
    "''.join({})": 0.12,
    "{atom}.lower()": 0.32,
    "{atom}.strip()": 0.3,
    "{atom}.upper()": 0.25,
    "{atom}.copy()": 0.22,
    "{atom}.split()": 0.2,
    "{atom}.values()": 0.2,
    "{atom}.items()": 0.2,
    "{atom}[::-1]": 0.2,
    "{atom}[1:]": 0.14,
    "{atom}[:-1]": 0.14,
    "{atom}[0]": 0.12,
    "{atom}[-1]": 0.11,
    "{atom}()": 0.2,
    # These are seldom the fix, but as rivals they show up a lucky number, as `year % 8` is.
    "{atom} * 2": 0.1,
    "{atom} / 2": 0.1,
    "{atom} // 2": 0.1,
    "{atom} ** 2": 0.1,
}
# The only ones that fit a value whose type is known.
WRAPPERS_BY_TYPE = {
    "bool": ("int({})", "str({})"),
    "number": (
        *("abs({})", "int({})", "str({})", "float({})", "round({})", "bool({})", "max({}, 0)"),
        *("{atom} * 2", "{atom} / 2", "{atom} // 2", "{atom} ** 2"),
    ),
}

# Optional arguments that get forgotten, by the name of what is called.
ARGUMENTS = {
    "sorted": ("reverse=True", "key=len", "key=abs", "key=str.lower"),
    "sort": ("reverse=True", "key=len", "key=abs", "key=str.lower"),
    "min": ("key=len", "key=abs", "default=None", "default=0"),
    "max": ("key=len", "key=abs", "default=None", "default=0"),
    "enumerate": ("1",),
    "range": ("2", "-1"),
    "round": ("1", "2"),
    "pop": ("0", "None"),
    "get": ("0",),
    "next": ("None",),
    "getattr": ("None",),
    "int": ("2", "16"),
    "split": ("maxsplit=1",),
    "replace": ("1",),
}
