"""GitHub, through `gh`, and the remote `origin`, through git. Both use the operator's own credentials."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hiro_pipeline.git.repository import own_environment
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.text import clip, one_line
from hiro_pipeline.sandbox.children import Limits, run_child

_SECONDS = 300
_UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "GH_PROMPT_DISABLED": "1", "NO_COLOR": "1", "GH_FORCE_TTY": ""}
_ASKING = ("CHANGES_REQUESTED", "COMMENTED")


class NotFound(RetryLater):
    pass


@dataclass(frozen=True)
class Review:
    id: int
    text: str
    """Empty where it asks for nothing, or its author has no write access."""


@dataclass(frozen=True)
class GitHub:
    workspace: Workspace

    def fetch(self, branch: str) -> str | None:
        """Its tip, if the remote has it."""
        ref, tracking = f"refs/heads/{branch}", f"refs/remotes/origin/{branch}"
        if ref not in self._run("git", "ls-remote", "origin", ref).split():
            return None
        self._run("git", "fetch", "--no-tags", "--no-write-fetch-head", "origin", f"+{ref}:{tracking}")
        return self.workspace.repository.resolve(tracking)

    def push(self, commit: str, branch: str, replacing: str | None) -> None:
        """It fails if anyone has pushed since `replacing` was seen."""
        ref = f"refs/heads/{branch}"
        self._run("git", "push", f"--force-with-lease={ref}:{replacing or ''}", "origin", f"{commit}:{ref}")

    def find(self, branch: str) -> str | None:
        """A fork may have a branch of the same name."""
        found = json.loads(self._run("gh", "pr", "list", "--head", branch, "--json", "url,isCrossRepository"))
        return next((pull["url"] for pull in found if not pull["isCrossRepository"]), None)

    def create(self, branch: str, title: str, body: Path) -> str:
        where = ("--head", branch, "--base", self.workspace.branch)
        return self._run("gh", "pr", "create", *where, f"--title={title}", "--body-file", str(body)).split()[
            -1
        ]

    def change(self, verb: str, url: str, *options: str) -> None:
        self._run("gh", "pr", verb, url, *options)

    def state(self, url: str) -> tuple[str, str | None]:
        """OPEN, CLOSED or MERGED, and the commit that it was merged as."""
        pull = json.loads(self._run("gh", "pr", "view", url, "--json", "state,mergeCommit"))
        return pull["state"], (pull["mergeCommit"] or {}).get("oid")

    def new_reviews(self, url: str, read: tuple[int, ...]) -> Iterator[Review]:
        path = f"pulls/{url.rpartition('/')[2]}/reviews"
        for review in self._listed(path):
            if review["id"] in read or review["state"] == "PENDING":
                continue
            if review["state"] not in _ASKING or not (
                review["user"] and self._can_write(review["user"]["login"])
            ):
                yield Review(review["id"], "")
                continue
            comments = (
                f"On {one['path']}: {one['body']}" for one in self._listed(f"{path}/{review['id']}/comments")
            )
            yield Review(review["id"], "\n".join(filter(None, [review["body"], *comments])))

    def _can_write(self, login: str) -> bool:
        """A review's `author_association` would also admit members who may only read."""
        try:
            answer = self._run(
                "gh", "api", f"repos/{{owner}}/{{repo}}/collaborators/{quote(login)}/permission"
            )
        except NotFound:
            return False
        return json.loads(answer)["permission"] in ("admin", "write")

    def _listed(self, path: str) -> list[Any]:
        lines = self._run("gh", "api", "--paginate", f"repos/{{owner}}/{{repo}}/{path}", "--jq", ".[]")
        return [json.loads(line) for line in lines.split("\n") if line]

    def _run(self, *command: str) -> str:
        with tempfile.TemporaryFile() as output:
            child = run_child(
                command, self.workspace.root, own_environment() | _UNATTENDED, Limits(_SECONDS), output
            )
            output.seek(0)
            if not child.exit_code:
                return output.read().decode(errors="replace")
        said = clip(one_line(self.workspace.secrets.prose(child.output)), 300)
        fault = NotFound if "(HTTP 404)" in child.output else RetryLater
        raise fault(f"`{' '.join(command[:3])}` {child.ending}: {said}")
