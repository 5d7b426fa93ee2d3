"""Checking all that the pipeline needs of a target, in the order in which one thing rests on another."""

import os
import shutil
from collections.abc import Iterator

from hiro_pipeline.builders.interface import make_builder
from hiro_pipeline.git.repository import supported_git
from hiro_pipeline.git.signing import CannotSign, commit_for_a_branch, signs
from hiro_pipeline.onboarding.diagnosis import Diagnosis, misconfigured, ok, unavailable, warning
from hiro_pipeline.onboarding.suite_checks import check_cases, check_linters, check_tests
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import InputError, RetryLater
from hiro_pipeline.records.layout import Role
from hiro_pipeline.records.policy import POLICY_FILE, BuilderPolicy, SandboxPolicy
from hiro_pipeline.records.text import count
from hiro_pipeline.sandbox.access import mounts_of
from hiro_pipeline.sandbox.builds import BaseDoesNotBuild
from hiro_pipeline.sandbox.folders import files_in
from hiro_pipeline.sandbox.interpreter import BadInterpreter
from hiro_pipeline.sandbox.levels import NoSandbox, can_confine, choose_level


def examine(project: Project, *, plain: bool = True) -> Iterator[Diagnosis]:
    """With `plain`, the tests are also run in the checkout, outside the sandbox."""
    yield ok("git", supported_git())
    try:
        workspace = Workspace.of(project)
    except InputError as fault:
        yield misconfigured("policy", fault, f"Correct {POLICY_FILE}. With none yet, `hiro init` writes one.")
        return
    yield _policy(workspace)
    yield from _signing(workspace)
    try:
        yield from _in_the_sandbox(workspace, plain)
    except BaseDoesNotBuild as fault:
        remedy = "It runs in the sandbox, so install the build's tools beside the interpreter, or correct it."
        yield misconfigured("build", fault, remedy)
    except BadInterpreter as fault:
        yield misconfigured("interpreter", fault, "`hiro init --force` looks for one that works.")
    except NoSandbox as fault:
        yield unavailable("sandbox", fault.cause, fault.remedy)
    except InputError as fault:
        yield misconfigured("files", fault, f"Correct that in {POLICY_FILE} or in the checkout.")
    except RetryLater as outage:
        yield unavailable("suites", outage, "The suites cannot run until that is mended; then ask again.")
    yield from _scripts(workspace)
    yield from _builder(workspace)


def _policy(workspace: Workspace) -> Diagnosis:
    if fault := workspace.why_uncommitted():
        return warning("policy", fault, f"`hiro run` waits for `git add {POLICY_FILE} && git commit`.")
    return ok("policy", f"{POLICY_FILE} is valid, and committed on {workspace.branch}")


def _signing(workspace: Workspace) -> Iterator[Diagnosis]:
    repository, head = workspace.repository, workspace.head
    if not signs(repository):
        return
    try:
        commit_for_a_branch(
            repository, repository.tree_of(head), head, "Try the key", workspace.project.clock()
        )
    except CannotSign as fault:
        yield unavailable("signing", fault, "Until then, promotions wait.")
    else:
        yield ok("signing", "commit.gpgsign is set, and the key signs; it must stay unlocked while Hiro runs")


def _in_the_sandbox(workspace: Workspace, plain: bool) -> Iterator[Diagnosis]:
    with workspace:
        python = workspace.runner.sandbox.interpreter
        version = ".".join(map(str, python.version))
        yield ok("interpreter", f"{python.executable} is Python {version}, with pytest {python.pytest}")
        yield _layout(workspace)
        yield from _confinement(workspace.policy.sandbox)
        workspace.ensure_ready()
        yield from check_tests(workspace, plain=plain)
        yield from check_cases(workspace)
        yield from check_linters(workspace)


def _layout(workspace: Workspace) -> Diagnosis:
    export, layout = workspace.base.export, workspace.runner.layout
    editable = [path for path in files_in(export) if layout.role_in(export, path) is Role.PRODUCTION]
    if not editable:
        detail = f"target.editable matches no file that a patch may change on {workspace.branch}"
        return misconfigured("layout", detail, 'Give patterns from the root, such as "src/package/**".')
    return ok("layout", f"a patch may change {count(len(editable), 'file')}, beside tests and prose")


def _confinement(policy: SandboxPolicy | BuilderPolicy) -> Iterator[Diagnosis]:
    section, who = policy.section, "candidate code" if policy.section == "sandbox" else "the agent"
    if (level := choose_level(policy)) == "process":
        remedy = f"Drop {section}.isolation" + (
            ": it can be confined here." if can_confine() else " once you can."
        )
        yield warning(section, f"{who} runs as a plain child process, and can reach all that you can", remedy)
    else:
        hosts = ", ".join(f"{host}:{port}" for host, port in policy.reachable)
        reach = "the whole network" if policy.network else hosts or "no network"
        yield ok(section, f"{who} is confined by {level}, with {reach}")
    if section == "builder" and level != "process" and not policy.reachable:
        yield warning(section, "the agent can reach no model", "List its server in builder.hosts.")
    for name in policy.pass_env:
        if name not in os.environ:
            yield warning(
                section, f"{section}.pass_env names {name}, which is not set", "Export it, or drop it."
            )


def _scripts(workspace: Workspace) -> Iterator[Diagnosis]:
    """They are looked for and never run: they publish and restart things."""
    promotion = workspace.policy.promotion
    commands = {f"promotion.{duty}": getattr(promotion, duty) for duty in ("publish", "after", "health")}
    for key, command in {**commands, "discovery.command": workspace.policy.discovery.command}.items():
        if command is None:
            continue
        if shutil.which(workspace.root / command[0] if "/" in command[0] else command[0]):
            yield ok(key, f"{command[0]} is there, and executable")
        else:
            remedy = "Install it or `chmod +x` it. A script of the repository is named as ./script."
            yield misconfigured(key, f"{command[0]} is missing, or not executable", remedy)


def _builder(workspace: Workspace) -> Iterator[Diagnosis]:
    policy = workspace.policy.builder
    try:
        yield ok("builder", make_builder(policy).check(workspace.root))
        if policy.kind == "command":
            workspace.ensure_consent(policy)
            mounts_of(policy, workspace.root, workspace.hidden)
            yield from _confinement(policy)
    except NoSandbox as fault:
        yield unavailable("builder", fault.cause, fault.remedy)
    except (InputError, RetryLater) as fault:
        remedy = "Start the model's server" if policy.kind == "model" else "Install what is missing"
        yield unavailable("builder", fault, f"{remedy}, or correct [builder] in {POLICY_FILE}.")
