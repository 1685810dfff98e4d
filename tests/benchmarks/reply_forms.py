"""A change between two versions of some files, written as a model would write it in each form.

Each function takes mappings from path to bytes, and returns None if its form cannot express it.
"""

import ast
import difflib
import io
import re
import tokenize

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def as_diff(before, after):
    parts = []
    for path, old, new in changed(before, after):
        name = f"a/{path}" if path in before else "/dev/null"
        rows = list(difflib.unified_diff(old, new, name, f"b/{path}"))
        if not rows:
            return None
        parts += [r if r.endswith("\n") else f"{r}\n\\ No newline at end of file\n" for r in rows]
    return f"This should fix it.\n\n{fenced(''.join(parts), 'diff')}"


def as_blocks(before, after):
    parts = []
    for path, old, new in changed(before, after):
        if (old and new and old[-1].endswith("\n") != new[-1].endswith("\n")) or (
            not old and new and not new[-1].endswith("\n")
        ):
            return None  # A block cannot add or remove the last newline.
        old, new = ([line.removesuffix("\n") + "\n" for line in side] for side in (old, new))
        for search, replacement in searches(old, new):
            if old and not "".join(search).strip():
                return None
            body = "".join([*search, "=======\n", *replacement])
            parts.append(f"{path}\n" + fenced(f"<<<<<<< SEARCH\n{body}>>>>>>> REPLACE\n"))
    return "This should fix it.\n\n" + "\n".join(parts)


def as_fence(before, after):
    """Each statement that is new or differs. What the change removes cannot be said, and stays."""
    parts = []
    for path, old, new in changed(before, after):
        code = "".join(new)
        if path.endswith(".py") and old:
            code = "".join(differing(ast.parse("".join(old)).body, old, ast.parse(code).body, new))
        if not code.strip() and old:
            return None
        parts.append(f"{path}\n" + fenced(code, "python" if path.endswith(".py") else ""))
    return "This should fix it.\n\n" + "\n".join(parts)


def changed(before, after):
    for path, data in after.items():
        if before.get(path) != data:
            yield path, lines_of(path, before.get(path, b"")), lines_of(path, data)


def lines_of(path, data):
    encoding = "utf-8-sig"
    if path.endswith(".py"):
        encoding = tokenize.detect_encoding(iter(data.splitlines(keepends=True)).__next__)[0]
    return io.TextIOWrapper(io.BytesIO(data), encoding).readlines()


def fenced(text, language="python"):
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    end = "\n" if text and not text.endswith("\n") else ""
    return f"{fence}{language}\n{text}{end}{fence}\n"


def searches(old, new):
    """Each block in turn, with the least context that makes it unique where it is applied."""
    if not old:
        yield [], new
        return
    lines = list(old)
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
    for tag, a, b, c, d in matcher.get_opcodes():
        if tag == "equal":
            continue
        start, end = c, c + b - a
        for context in range(len(lines) + 1):
            above, below = lines[max(start - context, 0) : start], lines[end : end + context]
            search = [*above, *lines[start:end], *below]
            count = sum(lines[i : i + len(search)] == search for i in range(len(lines)))
            if count == 1 and "".join(search).strip():
                break
        yield search, [*above, *new[c:d], *below]
        lines[start:end] = new[c:d]


def differing(ours, old, theirs, new):
    """The text of each of ``theirs`` that ``ours`` lacks. A class shows only such members."""
    had = {text_of(statement, old) for statement in ours}
    classes = {each.name: each for each in ours if isinstance(each, ast.ClassDef)}
    for statement in theirs:
        if text_of(statement, new) in had:
            continue
        gap = "\n" if statement.col_offset else "\n\n"
        if isinstance(statement, ast.ClassDef) and statement.name in classes:
            header = new[first_line(statement) - 1 : first_line(statement.body[0]) - 1]
            while not header[-1].strip() or header[-1].lstrip().startswith("#"):
                header.pop()
            members = list(differing(classes[statement.name].body, old, statement.body, new))
            indent = " " * statement.body[0].col_offset
            yield "".join([*header, *(members or [f"{indent}...\n"]), "\n"])
        else:
            start = first_line(statement) - 1
            while start and new[start - 1].lstrip().startswith("#"):
                start -= 1
            code = "".join(new[start : statement.end_lineno])
            yield code + gap if isinstance(statement, DEFINITIONS) else code


def first_line(statement):
    return min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])


def text_of(statement, lines):
    return "".join(lines[first_line(statement) - 1 : statement.end_lineno])
