"""The files that a user would not want to leave the machine: ignored ones, and secrets."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from pytest_lats.executors.git import ask_git
from pytest_lats.executors.project import Project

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
    # With the index, git refuses to answer for a path in a submodule.
    unknown = b"".join(os.fsencode(f"./{path}\0") for path in paths if path not in known)
    found = ask_git(root, "check-ignore", "--no-index", "-z", "--stdin", stdin=unknown)
    return {path.removeprefix("./") for path in _paths(found)}


def public_text(project: Project, private: Collection[str]) -> bytes:
    """The code, and the samples of settings, that anybody with the repository can read."""
    texts = []
    for path in project.entries:
        if path in private:
            continue
        if path in project.sources:
            texts.append(project.sources[path])
        elif _SAMPLE_NAME.fullmatch(PurePosixPath(path).name):
            with suppress(OSError):
                texts.append((project.root / path).read_bytes())
    return b"\n".join(texts)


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
