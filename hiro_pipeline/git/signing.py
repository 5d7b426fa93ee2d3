"""Commits for the user's branches, signed where the user's git signs, without waiting on a prompt."""

import re

from hiro_pipeline.git.repository import GitFailed, Repository, dated
from hiro_pipeline.records.errors import RetryLater

_SECONDS = 30
_SIGNATURE = re.compile(rb"^gpgsig[^\n]*\n( [^\n]*\n)*", re.MULTILINE)
_COMMITTERS_ADDRESS = re.compile(rb"^(committer [^<\n]*)<[^>\n]*>", re.MULTILINE)
# Nobody may be there to answer. A key that an agent has unlocked needs no prompt.
_NO_PROMPT = {"SSH_ASKPASS": "false", "SSH_ASKPASS_REQUIRE": "force", "GPG_TTY": ""}


class CannotSign(RetryLater):
    pass


def signs(repository: Repository) -> bool:
    return repository.ask("config", "--bool", "--get", "commit.gpgsign") == "true"


def commit_for_a_branch(
    repository: Repository, tree: str, parent: str, message: str, moment: float, earlier: str | None = None
) -> str:
    """No two signatures need be alike, so `earlier` is kept where it is this very commit, signed."""
    unsigned = repository.commit(tree, parent, message, moment)
    if not signs(repository):
        return unsigned
    if earlier and earlier != unsigned and _content(repository, earlier) == _content(repository, unsigned):
        return earlier
    # A forge trusts a signature only under the address of the key's owner.
    address = repository.ask("config", "--get", "user.email")
    environment = {**dated(moment), **_NO_PROMPT, **({"GIT_COMMITTER_EMAIL": address} if address else {})}
    # With no key named, git would look for one in the committer's name, which is ours.
    is_found = repository.ask("config", "--get-regexp", r"^(user\.signingkey|gpg\.ssh\.defaultkeycommand)$")
    sign = "-S" if is_found else f"-S{address or ''}"
    try:
        arguments = ("commit-tree", sign, "-p", parent, "-m", message, tree)
        return repository.run(*arguments, environment=environment, seconds=_SECONDS).decode().strip()
    except GitFailed as error:
        raise CannotSign(
            f"commit.gpgsign is set, but the commit cannot be signed ({error}); "
            "unlock the key in ssh-agent or gpg-agent, or turn commit.gpgsign off in this repository"
        ) from None


def _content(repository: Repository, commit: str) -> bytes:
    _, raw, _ = repository.attempt("cat-file", "commit", commit)
    header, gap, message = raw.partition(b"\n\n")
    return _COMMITTERS_ADDRESS.sub(rb"\1", _SIGNATURE.sub(b"", header + gap)) + message
