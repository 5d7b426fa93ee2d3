"""The refs that Hiro keeps for itself: integrations, and branches that await approval."""

from contextlib import suppress

from hiro_pipeline.git.landing import is_checked_out
from hiro_pipeline.git.repository import NAME, Repository
from hiro_pipeline.records.errors import AskOperator

INTEGRATIONS = "refs/hiro/integration"


def integration_ref(idea_id: str) -> str:
    return f"{INTEGRATIONS}/{idea_id}"


def approval_branch(idea_id: str) -> str:
    return f"hiro/{idea_id}"


def point(repository: Repository, ref: str, commit: str) -> None:
    """Only Hiro writes these refs, and one step at a time, so a lock on one is left from a crash."""
    _remove(repository, f"{ref}.lock")
    repository.run("update-ref", ref, commit)


def drop(repository: Repository, ref: str) -> None:
    """A ref that is not packed is just a file. Removing it takes no lock that a crash could leave behind."""
    _remove(repository, ref)
    if repository.resolve(ref):
        repository.run("update-ref", "-d", ref)


def integrated(repository: Repository) -> list[str]:
    return repository.text("for-each-ref", "--format=%(refname:lstrip=3)", INTEGRATIONS).split()


def why_no_offers(repository: Repository) -> str | None:
    if repository.resolve("refs/heads/hiro"):
        return (
            "git cannot keep branches named hiro/<id> beside a branch named hiro; rename or delete that one"
        )
    return None


def offer(repository: Repository, idea_id: str, commit: str, amended: str | None = None) -> None:
    """`amended` is a person's commit that was taken as an amendment."""
    branch = approval_branch(idea_id)
    if obstacle := why_no_offers(repository):
        raise AskOperator(obstacle)
    tip = repository.resolve(f"refs/heads/{branch}")
    if amended and tip == amended:
        if is_checked_out(repository, branch):
            return
        point(repository, f"refs/hiro/amended/{idea_id}", amended)
    elif tip not in (None, commit) and not _is_ours(repository, branch):
        raise AskOperator(f"the branch {branch} is checked out or holds a person's commit; rename it")
    point(repository, f"refs/heads/{branch}", commit)


def withdraw(repository: Repository, idea_id: str) -> None:
    if _is_ours(repository, branch := approval_branch(idea_id)):
        drop(repository, f"refs/heads/{branch}")


def _remove(repository: Repository, name: str) -> None:
    # With reftable storage, a ref is no file at all.
    with suppress(FileNotFoundError, NotADirectoryError):
        repository.git_path(name).unlink()


def _is_ours(repository: Repository, branch: str) -> bool:
    return is_own(repository, f"refs/heads/{branch}") and not is_checked_out(repository, branch)


def is_own(repository: Repository, commit: str) -> bool:
    return repository.ask("log", "-1", "--no-show-signature", "--format=%cn", commit, "--") == NAME
