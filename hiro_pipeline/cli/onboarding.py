"""Setting a repository up."""

from typing import Annotated

import typer

from hiro_pipeline.cli.terminal import AsJson, Exit, open_project, say, tell, tell_json
from hiro_pipeline.records.errors import InputError


def init(
    context: typer.Context,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing hiro.toml.")] = False,
) -> None:
    """Look at the repository, and write a hiro.toml that suits it."""
    from hiro_pipeline.onboarding.policy_text import policy_text
    from hiro_pipeline.onboarding.proposal import propose_policy
    from hiro_pipeline.records.policy import POLICY_FILE

    project = open_project(context)
    if (file := project.root / POLICY_FILE).exists() and not force:
        raise InputError(
            f"{file} exists already; `hiro doctor` checks it, and `hiro init --force` replaces it"
        )
    proposal = propose_policy(project)
    text = policy_text(proposal.policy)
    file.write_text(text, encoding="utf-8")
    tell("\n".join(line for line in text.splitlines() if not line.startswith("#")).strip() + "\n")
    for caveat in proposal.caveats:
        say(f"Note: {caveat}")
    tell(f"Wrote {file}. Commit it on {proposal.policy.target.branch}, and run `hiro doctor`.")


def doctor(
    context: typer.Context,
    as_json: AsJson = False,
    sandbox_only: Annotated[
        bool, typer.Option("--sandbox-only", help="Do not also run the tests in the checkout.")
    ] = False,
) -> None:
    """Check git, the policy, the interpreter, the sandbox, the suites and the builder."""
    from hiro_pipeline.cli.views import show_rows
    from hiro_pipeline.onboarding.doctor import examine

    found = list(examine(open_project(context), plain=not sandbox_only))
    faults = {one.outcome for one in found if one.is_fault}
    if as_json:
        tell_json({"healthy": not faults, "checks": found})
    else:
        show_rows((one.name, one.outcome, f"{one.detail}\n{one.remedy}".strip()) for one in found)
    if faults:
        raise typer.Exit(Exit.BAD_INPUT if "misconfigured" in faults else Exit.INFRASTRUCTURE)
