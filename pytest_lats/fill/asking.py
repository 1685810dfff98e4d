"""Children from a model, or from a project's own proposer."""

import ast
import copy
import re
from collections import Counter, deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from pytest_lats.errors import Rejected, Stop, StopReason
from pytest_lats.fill.arena import Arena, Candidate
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model, Prompt, Reply, TooLong
from pytest_lats.patch import definitions as defs
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.names import bound
from pytest_lats.patch.splice import fingerprint, splice
from pytest_lats.patch.target import Target
from pytest_lats.proposers import prompts
from pytest_lats.proposers.replies import Contradiction, read_code
from pytest_lats.search.loop import Child
from pytest_lats.tasks.excerpts import Excerpt, excerpts
from pytest_lats.tasks.task import Branch

# Prompt tokens beyond what is essential. A model on a CPU reads about 40 of them a second.
_ALLOWANCE, _LOCAL_ALLOWANCE = 4000, 500
_CLAIMS_TO_BELIEVE = 2
_SECOND_GUESS = 0.5  # how much less likely each lower suspect is to be asked about first


class Asker:
    def __init__(self, arena: Arena) -> None:
        self._arena = arena
        self.lessons: list[str] = []  # told with every later request
        self.contradictions: list[str] = []
        self.refusal = ""  # why the last reply that held no candidate did not
        self.answers = 0
        self._tries: Counter[tuple[Candidate, Branch]] = Counter()
        self._too_long: set[Branch] = set()
        self._excerpts: dict[Branch, list[Excerpt]] = {}

    def children(
        self, parent: Candidate, reflections: Sequence[str], n: int
    ) -> Generator[Child[Candidate], None, None]:
        """Later requests are already under way while each child is being scored."""
        context, model = self._arena.context, self._arena.context.model
        budget = context.budget.share(1.0)
        width = model.parallel if model and not context.proposes else 1
        asked: deque[tuple[Branch, Future[Reply | None]]] = deque()
        # A repair is often the last of its expansion, so only fresh tries are asked for ahead.
        ahead = width if parent is self._arena.start else 0
        with ThreadPoolExecutor(width) as threads:

            def ask(in_flight: int) -> None:
                nonlocal n
                while n and len(asked) < in_flight and (branch := self._branch(parent)):
                    n -= 1
                    request = self._request(parent, branch, reflections)
                    asked.append((branch, threads.submit(self._reply, branch, request, budget)))

            try:
                while ask(max(ahead, 1)) or asked:  # type: ignore[func-returns-value]
                    branch, future = asked.popleft()
                    try:
                        reply = future.result()
                    except Rejected as error:
                        self.refusal = str(error)
                        self._too_long.add(branch)
                        n += 1
                        continue
                    if reply is None:
                        return
                    if not reply.cached:
                        ask(ahead)
                    yield self._child(parent, branch, reply)
            finally:
                budget.cancel()

    def _branch(self, parent: Candidate) -> Branch | None:
        """The suspect to ask about: the likeliest, until its tries have come to nothing."""
        arena = self._arena
        ranked = [b for b in arena.task.branches if b not in self._too_long]
        ranked.sort(key=lambda branch: branch != parent.branch)
        gained = {c.branch for c in arena.candidates if c.reward > arena.start.reward}

        def promise(branch: Branch) -> float:
            likely = _SECOND_GUESS ** ranked.index(branch) + (branch in gained)
            return float(likely / (1 + self._tries[parent, branch]) ** 2)

        branch = max(ranked, key=promise, default=None)
        if branch:
            self._tries[parent, branch] += 1
        return branch

    def _request(
        self, parent: Candidate, branch: Branch, reflections: Sequence[str]
    ) -> prompts.Request:
        arena = self._arena
        if branch not in self._excerpts:
            failing = [o for o in arena.outcomes(arena.start) if o.failure and not arena.scaffold]
            project = arena.context.runner.project
            self._excerpts[branch] = excerpts(branch, failing, arena.sources, project)
        files = [arena.file(parent, target.path) for target in branch]
        found = [(f, defs.find(f, t.qualname)) for f, t in zip(files, branch, strict=True)]
        helpers = [
            (file, it)
            for path, file in parent.files.items()
            for it in defs.definitions(file)
            if not it.parent
            and (target := Target(path, it.qualname)) not in branch
            and not arena.sources.find(target)
        ]
        is_stub = parent is arena.start and arena.task.kind != "repair"
        opening = signature = ""
        if len(found) == 1 and (only := found[0][1]) and not isinstance(only.node, ast.ClassDef):
            opening, signature = defs.header_of(files[0], only), _signature(only.node)
        return prompts.Request(
            names=[target.qualname for target in branch],
            path=", ".join(dict.fromkeys(target.path for target in branch)),
            code="\n".join(defs.source_of(file, it) for file, it in [*helpers, *found] if it),
            opening=opening,
            signature=signature,
            excerpts=self._excerpts[branch],
            is_stub=is_stub,
            failure="" if is_stub else arena.traceback(parent, limit=1),
            reflections=list(dict.fromkeys([*self.lessons[-2:], *reflections])),
            retry=parent is not arena.start,
            first=self._tries.total() == 1,
        )

    def _reply(self, branch: Branch, request: prompts.Request, budget: Budget) -> Reply | None:
        context = self._arena.context
        if context.hook and context.proposes:
            prompt = prompts.for_code(request, prefills=False, allowance=_ALLOWANCE, window=10**6)
            budget.check_clock()
            text = context.hook.pytest_lats_propose(targets=[*map(str, branch)], prompt=prompt.text)
            if text is not None:
                return _Proposed(text, cut=False, cached=False)
        if context.model is None:
            return None
        while True:
            window = context.model.window
            try:
                return context.model.ask(self._prompt(context.model, request), budget)
            except TooLong:
                if context.model.window >= window:
                    raise

    def _prompt(self, model: Model, request: prompts.Request) -> Prompt:
        allowance = _LOCAL_ALLOWANCE if model.prefills else _ALLOWANCE
        allowance = min(allowance, self._arena.context.settings.max_tokens // 6)
        return prompts.for_code(
            request, prefills=model.prefills, allowance=allowance, window=model.window
        )

    def _base(self, parent: Candidate, branch: Branch, path: str, code: str) -> SourceFile:
        """A reply that stands alone replaces the failed try, with its helpers and imports."""
        file, start = self._arena.file(parent, path), self._arena.sources[path]
        borrowed = (bound(file.tree) - bound(start.tree)) - {branch[0].name}
        borrowed = {
            n for n in borrowed if n in code and not re.search(rf"(def|import) {n}\b", code)
        }
        return start if parent.edited == {*branch} and len(branch) == 1 and not borrowed else file

    def _child(self, parent: Candidate, branch: Branch, reply: Reply) -> Child[Candidate]:
        self.answers += 1
        files = dict(parent.files)
        try:
            code = read_code(reply.text, [target.qualname for target in branch], reply.cut)
            refusals = []
            paths = dict.fromkeys(target.path for target in branch)
            for path in paths:
                names = [target.qualname for target in branch if target.path == path]
                try:
                    files[path] = splice(self._base(parent, branch, path, code), names, code)
                except Rejected as error:
                    refusals.append(error)
            if len(refusals) == len(paths):
                raise refusals[0]
        except Contradiction as claim:
            self.contradictions.append(str(claim))
            if len(self.contradictions) >= _CLAIMS_TO_BELIEVE:
                raise Stop(StopReason.CONTRADICTION) from None
            return Child(None, free=reply.cached)
        except Rejected as error:
            self.refusal = str(error)
            return Child(None, free=reply.cached)
        origin = "hook" if isinstance(reply, _Proposed) else "model"
        candidate = Candidate(files, branch, origin, parent)
        unchanged = all(
            fingerprint(file) == fingerprint(self._arena.sources[path])
            for path, file in files.items()
        )
        if unchanged:
            self.refusal = "It gave the code back unchanged."
        return Child(None if unchanged else candidate, candidate.key, reply.cached, reply.cached)


class _Proposed(Reply):
    """From the project's own proposer."""


def _signature(node: defs.Function) -> str:
    bare = copy.copy(node)
    bare.body, bare.decorator_list = [], []
    return ast.unparse(bare)
