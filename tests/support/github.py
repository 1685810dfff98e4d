"""A GitHub on loopback, over a real git repository.

Requests and answers are checked against GitHub's own OpenAPI description (@octokit/openapi, MIT).
The rules that the description leaves out, on diffs, sizes and pages, are written here.
"""

import base64
import itertools
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from markdown_it import MarkdownIt

from tests.support.github_openapi import description, followed, routes, validate

REPOSITORY = "octo/shop"
TOKEN = "loopback-Zq7Xw2Kv9Rt4Mn6"
BOT = "github-actions[bot]"
ROOT = "/api/v3"  # as on an Enterprise server


class Answer(Exception):
    def __init__(self, status, message, headers=()):
        self.status, self.message, self.headers = status, message, dict(headers)


def _require(condition, message, status=422):
    if not condition:
        raise Answer(status, message)


class GitHub:
    def __init__(self, folder):
        self.folder = folder
        self.user = None  # the owner of a personal token; a workflow's token has none
        self.writable = {"contents", "pull-requests"}
        self.pulls, self.comments, self.reviews, self.inline = [], [], [], []
        self.requests = []  # (operation, status)
        self.faults = []  # requests or answers that break the description
        self.before = {}  # operation -> functions to call first, one for each request
        self._ids = itertools.count(100)
        folder.mkdir()
        self.git("init", "-q", "--bare")
        description()

    def __enter__(self):
        github = self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, answer, headers = github._serve(self.command, self.path, self.headers, data)
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            do_GET = do_POST = do_PATCH = do_PUT = handle_any

            def log_message(self, *args):
                pass

        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}{ROOT}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    # What people do.

    def git(self, *args, data=None, author="dev"):
        names = {f"GIT_{who}_NAME": author for who in ("AUTHOR", "COMMITTER")}
        env = {"PATH": os.environ["PATH"], "EMAIL": "dev@example.invalid", **names}
        command = ["git", "-C", self.folder, *args]
        return subprocess.run(command, input=data, env=env, capture_output=True, check=True).stdout

    def sha(self, name):
        return self.git("rev-parse", name).decode().strip()

    def commit(self, branch, files, parents=(), message="Work", author="dev", modes=()):
        entries = [
            {"path": path, "mode": dict(modes).get(path, "100644"), "sha": self._blob(content)}
            for path, content in files.items()
        ]
        tree = self._tree(parents[0] if parents else None, entries)
        sha = self._commit(tree, parents, message, author)
        self.git("update-ref", f"refs/heads/{branch}", sha)
        return sha

    def files(self, commit):
        paths = self.git("ls-tree", "-rz", "--name-only", commit).decode().split("\0")[:-1]
        return {path: self.git("cat-file", "blob", f"{commit}:{path}") for path in paths}

    def open_pull(self, branch, base="main", origin=REPOSITORY, title="Work", body=""):
        number = len(self.pulls) + 1
        head = {"ref": branch, "repo": {"full_name": origin}}
        pull = {"number": number, "state": "open", "title": title, "body": body, "head": head}
        self.pulls.append({**pull, "base": {"ref": base}, "html_url": f"{self.url}/pull/{number}"})
        return self._pull(number)

    def say(self, items, body, login=None, **fields):
        _require(len(body) <= 65_536, "Body is too long (maximum is 65536 characters)")
        number = next(self._ids)
        user = {"login": login or self.user or BOT}
        url = f"{self.url}/said/{number}"
        items.append({"id": number, "body": body, "user": user, "html_url": url, **fields})
        return items[-1]

    def accept_suggestions(self, number=1):
        """The pull request's files after committing every open suggestion in one batch."""
        files = self.files(self._pull(number)["head"]["sha"])
        taken = {}
        for comment in sorted(self.suggestions(), key=lambda comment: -comment["line"]):
            path, last = comment["path"], comment["line"]
            first = comment["start_line"] or last
            assert last < taken.get(path, last + 1), "suggestions overlap"
            taken[path] = first
            lines = re.findall(rb"[^\n]*\n|[^\n]+", files[path])
            lines[first - 1 : last] = [blocks(comment["body"], "suggestion")[0].encode()]
            files[path] = b"".join(lines)
        return files

    def suggestions(self):
        return [c for c in self.inline if c.get("line") and blocks(c["body"], "suggestion")]

    def writes(self):
        return [name for name, _ in self.requests if re.search("create|update", name)]

    # The protocol.

    def _serve(self, method, target, headers, data):
        name, extra = target, {}
        try:
            operation, arguments, query = self._route(method, target)
            name = operation["operationId"]
            _require(headers["User-Agent"], "A User-Agent is required", 403)
            _require(headers["Authorization"] == f"Bearer {TOKEN}", "Bad credentials", 401)
            if method != "GET":
                arguments["body"] = json.loads(data)
                schema = operation["requestBody"]["content"]["application/json"]["schema"]
                validate(schema, arguments["body"])
                scope = "contents" if name.startswith("git/") else "pull-requests"
                _require(scope in self.writable, "Resource not accessible by integration", 403)
            if self.before.get(name):
                self.before[name].pop(0)()
            size, page = min(100, query.pop("per_page", 30)), query.pop("page", 1)
            answer = getattr(self, re.sub("[/-]", "_", name))(**arguments, **query)
            if isinstance(answer, list):
                if len(answer) > size * page:
                    extra["Link"] = f'<{self.url}{target[len(ROOT) :]}&page={page + 1}>; rel="next"'
                answer = answer[size * (page - 1) : size * page]
            status = min(int(code) for code in operation["responses"])
            content = followed(operation["responses"][str(status)])["content"]
            validate(content["application/json"]["schema"], answer, partial=True)
        except Answer as refusal:
            status, answer, extra = refusal.status, {"message": refusal.message}, refusal.headers
        except Exception as error:
            self.faults.append(f"{method} {target}: {error!r:.500}")
            status, answer = 400, {"message": "Invalid request"}
        self.requests.append((name, status))
        return status, answer, extra

    def _route(self, method, target):
        parts = urlsplit(target)
        assert parts.path.startswith(ROOT)
        for pattern, operation in routes(method):
            if found := pattern.fullmatch(parts.path[len(ROOT) :]):
                known = {p["name"]: p for p in map(followed, operation.get("parameters", ()))}
                arguments = {name: unquote(value) for name, value in found.groupdict().items()}
                query = dict(parse_qsl(parts.query))
                for values in (arguments, query):
                    for name, value in values.items():
                        schema = followed(known[name]["schema"])
                        values[name] = int(value) if schema.get("type") == "integer" else value
                        validate(schema, values[name])
                if "owner" in arguments:
                    repository = f"{arguments.pop('owner')}/{arguments.pop('repo')}"
                    _require(repository == REPOSITORY, "Not Found", 404)
                return operation, arguments, query
        raise LookupError("no such operation")

    # Operations, named by their ids in the description.

    def users_get_authenticated(self):
        _require(self.user, "Resource not accessible by integration", 403)
        return {"login": self.user}

    def pulls_get(self, pull_number):
        return self._pull(pull_number)

    def pulls_list(self, head, state="open", base=None):
        def label(pull):
            return f"{pull['head']['repo']['full_name'].split('/')[0]}:{pull['head']['ref']}"

        return [
            self._pull(pull["number"])
            for pull in self.pulls
            if label(pull) == head
            and state in ("all", pull["state"])
            and base in (None, pull["base"]["ref"])
        ]

    def pulls_create(self, body):
        head = f"{REPOSITORY.split('/')[0]}:{body['head']}"
        _require(not self.pulls_list(head, base=body["base"]), "A pull request already exists")
        _require(len(body["body"]) <= 65_536 and len(body["title"]) <= 256, "Too long")
        return self.open_pull(body["head"], body["base"], title=body["title"], body=body["body"])

    def pulls_update(self, pull_number, body):
        self.pulls[pull_number - 1].update(body)
        return self._pull(pull_number)

    def pulls_list_files(self, pull_number):
        pull = self._pull(pull_number)
        span = f"{pull['base']['ref']}...{pull['head']['sha']}"
        names = self.git("diff", "--no-renames", "--name-only", "-z", span).decode().split("\0")
        text = self.git("diff", "--no-renames", span).decode(errors="replace")
        files = []
        for name, part in zip(names[:-1], re.split("(?m)^diff --git ", text)[1:], strict=True):
            patch = part[part.find("\n@@") + 1 :]
            listed = patch.startswith("@@") and len(patch) < 500_000
            files.append({"filename": name, **({"patch": patch} if listed else {})})
        return files[:3000]

    def pulls_create_review(self, pull_number, body):
        _require(body.get("event") == "COMMENT", "A review with no event stays pending")
        _require(body["commit_id"] == self._pull(pull_number)["head"]["sha"], "Not the head")
        diffs = {f["filename"]: f.get("patch", "") for f in self.pulls_list_files(pull_number)}
        for comment in body["comments"]:
            hunks = _right_side(diffs.get(comment["path"], ""))
            first, last = comment.get("start_line"), comment["line"]
            _require(comment["side"] == "RIGHT", "Suggestions belong on the right side")
            _require(first is None or (first < last and comment["start_side"] == "RIGHT"), "Range")
            inside = any(last in hunk and (first or last) in hunk for hunk in hunks)
            _require(inside, "Line could not be resolved")
            _require(len(comment["body"]) <= 65_536, "Body is too long")
        review = self.say(self.reviews, body["body"])
        for comment in body["comments"]:
            place = {name: comment.get(name) for name in ("path", "line", "start_line")}
            self.say(self.inline, comment["body"], **place)
        return review

    def pulls_list_reviews(self, pull_number):
        return self.reviews

    def pulls_update_review(self, pull_number, review_id, body):
        return self._edit(self.reviews, review_id, body)

    def pulls_list_review_comments(self, pull_number):
        return self.inline

    def pulls_update_review_comment(self, comment_id, body):
        return self._edit(self.inline, comment_id, body)

    def issues_list_comments(self, issue_number):
        return self.comments

    def issues_create_comment(self, issue_number, body):
        assert issue_number == 1, "the conversation kept here is that of the first pull request"
        return self.say(self.comments, body["body"])

    def issues_update_comment(self, comment_id, body):
        return self._edit(self.comments, comment_id, body)

    def git_get_ref(self, ref):
        listed = self.git("for-each-ref", "--format=%(refname) %(objectname)").decode()
        sha = dict(map(str.split, listed.splitlines())).get(f"refs/{ref}")
        _require(sha, "Not Found", 404)
        return {"object": {"sha": sha}}

    def git_create_ref(self, body):
        _require(not self.git("for-each-ref", body["ref"]), "Reference already exists")
        return self.git_update_ref(body["ref"].removeprefix("refs/"), {**body, "force": True})

    def git_update_ref(self, ref, body):
        _require(body.get("force"), "Update is not a fast forward")
        self.git("update-ref", f"refs/{ref}", body["sha"])
        return self.git_get_ref(ref)

    def git_get_commit(self, commit_sha):
        try:
            shown = self.git("show", "-s", "--format=%T%n%P%n%an%n%B", commit_sha).decode()
        except subprocess.CalledProcessError:
            raise Answer(404, "Not Found") from None
        tree, parents, author, message = shown.split("\n", 3)
        return {
            "sha": commit_sha,
            "tree": {"sha": tree},
            "parents": [{"sha": parent} for parent in parents.split()],
            "author": {"name": author},
            "message": message.rstrip(),
        }

    def git_create_commit(self, body):
        sha = self._commit(body["tree"], body["parents"], body["message"], self.user or BOT)
        return self.git_get_commit(sha)

    def git_get_tree(self, tree_sha):
        rows = self.git("ls-tree", "-z", tree_sha).decode().split("\0")[:-1]
        names = ("mode", "type", "sha", "path")
        return {"tree": [dict(zip(names, row.split(maxsplit=3), strict=True)) for row in rows]}

    def git_create_tree(self, body):
        return {"sha": self._tree(body["base_tree"], body["tree"])}

    def git_get_blob(self, file_sha):
        return {"content": base64.encodebytes(self.git("cat-file", "blob", file_sha)).decode()}

    def git_create_blob(self, body):
        assert body["encoding"] == "base64"
        return {"sha": self._blob(base64.b64decode(body["content"]))}

    def _pull(self, number):
        _require(number <= len(self.pulls), "Not Found", 404)
        pull = self.pulls[number - 1]
        return {**pull, "head": {**pull["head"], "sha": self.sha(pull["head"]["ref"])}}

    def _edit(self, items, number, body):
        _require(len(body["body"]) <= 65_536, "Body is too long (maximum is 65536 characters)")
        item = next(item for item in items if item["id"] == number)
        item.update(body)
        return item

    def _blob(self, content):
        return self.git("hash-object", "-w", "--stdin", data=content).decode().strip()

    def _tree(self, base, entries):
        self.git("read-tree", base or "--empty")
        rows = "".join(f"{entry['mode']} {entry['sha']}\t{entry['path']}\0" for entry in entries)
        self.git("update-index", "-z", "--index-info", data=rows.encode())
        return self.git("write-tree").decode().strip()

    def _commit(self, tree, parents, message, author):
        options = [word for parent in parents for word in ("-p", parent)]
        return (
            self.git("commit-tree", tree, *options, "-m", message, author=author).decode().strip()
        )


def _right_side(patch):
    """The new file's line numbers in each hunk, counted from the lines themselves."""
    hunks = []
    for line in patch.split("\n"):
        if line.startswith("@@"):
            number = itertools.count(int(re.search(r"\+(\d+)", line)[1]))
            hunks.append(set())
        elif line.startswith((" ", "+")):
            hunks[-1].add(next(number))
    return hunks


def blocks(markdown, language):
    """The fenced blocks in one language, as a CommonMark parser reads them."""
    tokens = MarkdownIt().parse(markdown)
    return [token.content for token in tokens if token.type == "fence" and token.info == language]


def outside_code(markdown):
    """All that GitHub would search for mentions and links, or take as HTML."""
    tokens = MarkdownIt().parse(markdown)
    parts = [token for block in tokens for token in (block.children or [block])]
    return "".join(
        f"{token.content}{token.attrs or ''}"
        for token in parts
        if token.type not in ("fence", "code_inline")
    )
