"""Everything that suites say to a model."""

# A large model's conversation starts with this.
WRITE_TESTS = """\
Write pytest tests for {wanted}, such as its maintainers would merge.

{code}
{notes}
- Take each public function and class in turn. Its first test shows what it is for, with \
realistic values. Edge cases and errors follow. Reach private code through public code.
- The tests are scored by branch coverage and by mutation testing. So compare whole results and \
whatever state changed, try both sides of each boundary, and rely on each default once.
- Cases that differ only in values are one `pytest.mark.parametrize` table. Name each test for the \
behaviour that it checks, with no counter. Give no argument that goes against its hint, unless \
the code checks for just that.
- Write plain functions, with no test classes, autouse fixtures or skips. They must pass ruff, so \
nest no `with`, leave no variable unused, and bracket a string that is split inside a list. \
Helpers and fixtures are welcome.
- Each test must pass alone, for any user, from any folder and on any day. Use `tmp_path` and \
`monkeypatch`, and leave nothing changed. Use no network, other program or real clock.

Reply with the imports and the tests in one code block. They will be run, and you will hear what \
failed and what is still untested."""

# Its later messages are made of these.
OUTCOME = """\
{kept} kept so far, with {coverage:.0%} of the branches and {killed:.0%} of the mutants.
{notes}
Reply with one code block that holds only what is new or changed. Your earlier imports, helpers \
and tests still stand, and a definition replaces the earlier one of its name: so mend a test, or \
add a row or an assert to it, by sending it again. Pass over a mutant that changes no behaviour. \
If nothing is worth adding, reply with no code."""
NOT_COLLECTED = "pytest could not collect the file, so no new test has run yet: {error}"
LEFT_OUT = "These tests were left out:\n{reasons}"
CUT_OFF = "Your reply was cut off. Go on from the last whole test."
GAPS = "Still untested:\n{gaps}"

# What may go with the first message.
CODE = "{path}:\n```python\n{code}\n```\n"
IMPORTED = "From the project's other modules:\n```python\n{code}\n```"
USAGE = "Calls from the project's own docs and tests:\n```python\n{calls}\n```"
EXISTING = (
    "The tests will be added to {path}. Follow its style, and do not repeat or redefine what it "
    "has. It starts:\n```python\n{code}\n```"
)
DEFINED = "The test file already defines: {names}."
FIXTURES = "The project has these fixtures: {names}."
CONTRADICTED = "The code contradicts these examples in its docstrings. Leave them untested: {calls}"
HINT = "The user says: {hint}"

# A small model is asked about one function at a time, and only for inputs.
SUGGEST_INPUTS = """\
Write tests for `{name}` in this Python code.

```python
{code}```
{notes}
Reply with up to 8 one-line `assert` statements in one code block. Each calls `{name}` with small,
realistic, literal arguments. Use no variables, imports, files or comments."""
SUGGEST_INPUTS_PREFILL = "```python\nassert"

# The lines of `{gaps}`.
NEVER_RUNS = "Line {line} never runs: `{code}`"
NEVER_GOES_TO = "Line {line}, `{code}`, is never followed by line {other}: `{other_code}`"
NEVER_ENDS = "Line {line}, `{code}`, never ends its function"
SURVIVORS = "Line {line} in {function}, `{code}`, has surviving mutants: {changes}"
