"""GitHub's OpenAPI description (@octokit/openapi, MIT), fetched once, and checks against it."""

import functools
import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest
from openapi_schema_validator import OAS30Validator

PACKAGE = "@octokit/openapi@24.0.0"
CACHE = Path(__file__).parents[2] / ".pytest_cache" / "d" / "github-openapi-24.0.0.json"


@functools.cache
def description():
    if not CACHE.exists():
        if not shutil.which("npm") and not os.environ.get("CI"):
            pytest.skip("npm is needed to fetch GitHub's OpenAPI description")
        CACHE.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE.parent) as folder:
            subprocess.run(["npm", "pack", "--silent", PACKAGE], cwd=folder, check=True)
            with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
                data = archive.extractfile("package/generated/api.github.com.json").read()
            Path(folder, "whole").write_bytes(data)
            Path(folder, "whole").replace(CACHE)
    return json.loads(CACHE.read_bytes())


def followed(node):
    while "$ref" in node:
        node = functools.reduce(dict.get, node["$ref"].split("/")[1:], description())
    return node


def _strict(schema, value, *, partial):
    """``schema``, refusing fields that it does not name. It is unfolded as deep as ``value``."""
    schema = dict(followed(schema))
    schema.pop("discriminator", None)
    if partial:
        schema.pop("required", None)
    if options := schema.pop("oneOf", None) or schema.pop("anyOf", None):
        schema["anyOf"] = [_strict(option, value, partial=partial) for option in options]
    if "properties" in schema:
        fields = value if isinstance(value, dict) else {}
        schema["additionalProperties"] = False
        schema["properties"] = {
            name: _strict(field, fields[name], partial=partial)
            for name, field in schema["properties"].items()
            if name in fields
        }
    return schema


def validate(schema, value, *, partial=False):
    schema = _strict(schema, value, partial=partial)
    shallow = {key: rule for key, rule in schema.items() if key != "items"}
    if "properties" in schema:
        shallow["properties"] = {name: {"nullable": True} for name in schema["properties"]}
    if value is not None or not schema.get("nullable"):
        OAS30Validator(shallow).validate(value)
    if isinstance(value, list) and "items" in schema:
        for item in value:
            validate(schema["items"], item, partial=partial)
    if isinstance(value, dict):
        for name, field in schema.get("properties", {}).items():
            validate(field, value[name], partial=partial)


@functools.cache
def routes(method):
    # A path's fixed words come before its variables: pulls/comments/1 is no pull request.
    paths = sorted(description()["paths"].items(), key=lambda item: item[0].count("{"))
    return [
        (re.compile(re.sub(r"\{(\w+)\}", _variable, path)), operations[method.lower()])
        for path, operations in paths
        if method.lower() in operations and path.startswith(("/repos/", "/user"))
    ]


def _variable(found):
    return f"(?P<{found[1]}>{'.+' if found[1] == 'ref' else '[^/]+'})"
