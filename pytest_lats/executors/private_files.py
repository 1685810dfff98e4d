"""The files that a user would not want to leave the machine: ignored ones, and secrets."""

import codecs
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from pytest_lats.executors.git import ask_git
from pytest_lats.executors.project import Project
from pytest_lats.redact import learn

_SECRET_NAME = re.compile(
    r"""
    \.env(rc)?([._-].*)? | .*\.env
    | id_(rsa|dsa|ecdsa|ed25519)\w*
    | [._](netrc|pypirc|npmrc|pgpass|htpasswd|git-credentials|dockercfg|s3cfg|boto|my\.cnf)
    | .*\.(pem|key|p8|p12|pfx|jks|keystore|ppk|kdbx|ovpn|tfvars|tfstate|tfstate\.backup)
    | kubeconfig
    | (.*[._-])?(secrets?|credentials?|passwords?|token|api[_-]?keys?|service[_-]?account)
      (([._-].*)?\.(json|ya?ml|toml|ini|cfg|conf|txt|properties|pickle))?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SAMPLE_NAME = re.compile(r".*[._-](example|sample|template|dist)(\.\w+)?", re.IGNORECASE)
_SECRET_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube", ".docker", ".secrets", "secrets"}
# Such a module is as often code that handles secrets, so its text decides.
_SECRET_MODULE = re.compile(
    r"_?(secrets?|credentials?|creds|(api_?)?keys|local_settings|settings_local)\.py", re.IGNORECASE
)
_SECRET_CONSTANT = re.compile(
    rb"""^\w*(key|token|secret|password|passwd)(: *str)? *= *b?["'][^"'\s]{6,}["']""",
    re.IGNORECASE | re.MULTILINE,
)
_KEY_MATERIAL = re.compile(
    rb"""
    -----BEGIN[A-Z ]{0,20}\ PRIVATE\ KEY(\ BLOCK)?-----[\s\S]{0,200}?[A-Za-z0-9+/]{40}
    | PuTTY-User-Key-File-\d:
    | AKIA(?![0-9A-Z]{9}EXAMPLE)[0-9A-Z]{16}\b
    | gh[pousr]_[A-Za-z0-9]{36} | github_pat_\w{60} | glpat-[\w-]{20} | pypi-AgE[\w-]{50}
    | xox[abpr]-\d{8,}-[\w-]{20} | sk_live_\w{24} | AIza[\w-]{35}
    | sk-(proj|ant|or)-[\w-]{40} | sk-[A-Za-z0-9]{32}
    """,
    re.VERBOSE,
)

_SETTINGS_SUFFIXES = (".py", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf")
# A name and its value, as .env, INI, TOML, YAML, JSON and Python all write them.
_SETTING = re.compile(
    r"""([\w.-]+) ["']? \]? [ \t]* (?: :[ ]*str[ ]*= | = | :(?!//) ) [ \t]*
    (?: [rb]?"([^"\n]*)" | [rb]?'([^'\n]*)' | ([^\s"'\[{][^\s"']*) (?=[ \t]*(?:\#|\r?$)) )""",
    re.VERBOSE | re.MULTILINE,
)
# These describe the machine or the CI job, whose commit and host a report has to name.
_NOT_A_SETTING = re.compile(r"(PATH|PWD|HOSTNAME|CI|GITHUB|RUNNER|PYTEST|PYTHON\w*|LATS)(_|$)")
# Past these, files are data or a build's output, and not settings that a person keeps.
_MAX_SETTINGS_BYTES = 64_000
_MAX_SETTINGS_FILES = 200


class PrivateFiles:
    """A project's private files. It teaches the redactor the secrets that they hold."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._read: set[str] = set()
        dotenv_files = {path for path in project.entries if path.rpartition("/")[2] == ".env"}
        self.paths = ignored(project.root, project.entries) | dotenv_files

    @cached_property
    def public_text(self) -> str:
        """The code and the settings that anybody with the repository can read."""
        project = self._project
        paths = [path for path in project.entries if path not in self.paths]
        modules = [project.sources[path] for path in paths if path in project.sources]
        settings = [
            path
            for path in paths
            if path not in project.sources
            and (path.endswith(_SETTINGS_SUFFIXES) or _SAMPLE_NAME.fullmatch(path))
            and not looks_like_secret(path, b"")
        ]
        texts = [_small_text(project.root / path) for path in _nearest_the_root(settings)]
        return "\n".join([b"\n".join(modules).decode(errors="replace"), *texts])

    def learn_settings(self) -> None:
        """From private settings files, and from the variables that the project mentions."""
        self._learn(_nearest_the_root(filter(_may_hold_settings, self.paths)))
        # pydantic-settings finds API_SIGNATURE for a field that is called api_signature.
        code = self.public_text.lower()
        variables = [each for each in os.environ.items() if each[0].lower() in code]
        learn((each for each in variables if not _NOT_A_SETTING.match(each[0])), self.public_text)

    def learn_loaded(self, paths: Iterable[str]) -> None:
        """From the files that the tests opened, where those are ignored or outside the project."""
        self._learn(path for path in paths if path in self.paths or Path(path).is_absolute())

    def _learn(self, paths: Iterable[str]) -> None:
        for path in set(paths) - self._read:
            self._read.add(path)
            learn(_settings_in(path, _small_text(self._project.root / path)), self.public_text)


def _nearest_the_root(paths: Iterable[str]) -> list[str]:
    return sorted(paths, key=lambda path: (path.count("/"), path))[:_MAX_SETTINGS_FILES]


def _may_hold_settings(path: str) -> bool:
    return path.endswith(_SETTINGS_SUFFIXES) or looks_like_secret(path, b"")


def _settings_in(path: str, text: str) -> Iterator[tuple[str, str]]:
    if len(text.split()) == 1 and not _SETTING.match(text):  # the file's name is the setting's
        yield PurePosixPath(path).stem, text.strip()
    for name, double_quoted, single_quoted, bare in _SETTING.findall(text):
        is_code = path.endswith(".py") and (bare or name.startswith("__"))
        if not is_code:
            yield re.sub(r"[.-]", "_", name), double_quoted or single_quoted or bare


def _small_text(file: Path) -> str:
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= _MAX_SETTINGS_BYTES:
            data = file.read_bytes()
            if data.startswith(codecs.BOM_UTF16_LE):  # as PowerShell's `>` writes
                return data.decode("utf-16", "replace")
            return "" if b"\0" in data else data.decode("utf-8-sig", "replace")
    return ""


def looks_like_secret(path: str, data: bytes) -> bool:
    """Whether a file's name, or a key in its content, marks it as a secret."""
    file = PurePosixPath(path)
    if _KEY_MATERIAL.search(data):
        return True
    if file.suffix == ".py":
        return bool(_SECRET_MODULE.fullmatch(file.name) and _SECRET_CONSTANT.search(data))
    if _SAMPLE_NAME.fullmatch(file.name):
        return False
    return bool(
        _SECRET_NAME.fullmatch(file.name) or _SECRET_FOLDERS.intersection(file.parent.parts)
    )


def ignored(root: Path, paths: Collection[str]) -> set[str]:
    """Those of these files that git ignores, or would. They need not exist.

    Where git knows no file of the project, its own .gitignore files decide.
    """
    known = _paths(ask_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    if not known:
        return _ignored_without_git(root, paths)
    unknown = [path for path in paths if path not in known]
    question = b"".join(os.fsencode(f"./{path}\0") for path in unknown)
    # With the index, git refuses to answer for a path in a submodule.
    found = ask_git(root, "check-ignore", "--no-index", "-z", "--stdin", stdin=question)
    if not found:  # git may have failed or run out of time, which must make no file public
        return _ignored_without_git(root, unknown)
    return {path.removeprefix("./") for path in _paths(found)}


def _paths(output: bytes) -> set[str]:
    return set(map(os.fsdecode, output.split(b"\0")[:-1]))


def _ignored_without_git(root: Path, paths: Collection[str]) -> set[str]:
    @cache
    def rules(folder: PurePosixPath) -> GitIgnoreSpec:
        file = root / folder / ".gitignore"
        lines = file.read_text("utf-8-sig", "replace").splitlines() if file.is_file() else []
        return GitIgnoreSpec.from_lines(filter(_is_pattern, lines))

    @cache
    def is_ignored(path: PurePosixPath, ending: str) -> bool:
        if path.parent.name and is_ignored(path.parent, "/"):
            return True
        for folder in path.parents:  # the nearest file that has a say decides
            verdict = rules(folder).check_file(f"{path.relative_to(folder)}{ending}").include
            if verdict is not None:
                return verdict
        return False

    return {path for path in paths if is_ignored(PurePosixPath(path), "")}


def _is_pattern(line: str) -> bool:
    """git passes over a malformed line, where pathspec refuses the whole file."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
