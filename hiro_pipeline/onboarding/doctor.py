"""Checking all that the pipeline needs of a target, in the order in which one thing rests on another."""

import os
import shutil
from collections.abc import Iterator

from hiro_pipeline.builders.choice import check_builder
from hiro_pipeline.domain.errors import InputError, Outage
from hiro_pipeline.domain.layout import Role
from hiro_pipeline.domain.policy import POLICY_FILE, BuilderPolicy, SandboxPolicy
from hiro_pipeline.domain.text import count
from hiro_pipeline.execution.access import mounts_of
from hiro_pipeline.execution.interpreter import BadInterpreter
from hiro_pipeline.execution.levels import NoSandbox, can_confine, choose_level
from hiro_pipeline.execution.trees import files_in
from hiro_pipeline.onboarding.diagnosis import Diagnosis, misconfigured, ok, unavailable, warning
from hiro_pipeline.onboarding.suite_checks import check_cases, check_linters, check_tests
from hiro_pipeline.stages.bench import Bench, bench_at, ensure_ready
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.site import Site

_OLDEST_GIT = (2, 30)


def examine(harness: Harness) -> Iterator[Diagnosis]:
    yield _git(harness)
    try:
        site = Site.of(harness)
    except InputError as fault:
        yield misconfigured("policy", fault, f"Correct {POLICY_FILE}. With none yet, `hiro init` writes one.")
        return
    yield _policy(site)
    try:
        yield from _on_the_bench(site)
    except BadInterpreter as fault:
        yield misconfigured("interpreter", fault, "`hiro init --force` looks for one that works.")
    except NoSandbox as fault:
        yield unavailable("sandbox", fault.cause, fault.remedy)
    except InputError as fault:
        yield misconfigured("files", fault, f"Correct that in {POLICY_FILE} or in the checkout.")
    except Outage as outage:
        yield unavailable("suites", outage, "The suites cannot run until that is mended; then ask again.")
    yield from _scripts(site)
    yield from _builder(site)


def _git(harness: Harness) -> Diagnosis:
    version = harness.repository.git.version_info
    detail = f"git {'.'.join(map(str, version))}"
    if version < _OLDEST_GIT:
        return unavailable("git", detail, "Install git {}.{} or later.".format(*_OLDEST_GIT))
    return ok("git", detail)


def _policy(site: Site) -> Diagnosis:
    if fault := site.why_uncommitted():
        return warning("policy", fault, f"`hiro run` waits for `git add {POLICY_FILE} && git commit`.")
    return ok("policy", f"{POLICY_FILE} is valid, and committed on {site.branch}")


def _on_the_bench(site: Site) -> Iterator[Diagnosis]:
    with bench_at(site) as bench:
        python = bench.lab.sandbox.interpreter
        version = ".".join(map(str, python.version))
        yield ok("interpreter", f"{python.executable} is Python {version}, with pytest {python.pytest}")
        yield _layout(bench)
        yield from _confinement(site.policy.sandbox)
        ensure_ready(site)
        yield from check_tests(bench)
        yield from check_cases(bench)
        yield from check_linters(bench)


def _layout(bench: Bench) -> Diagnosis:
    export, layout = bench.base.export, bench.lab.layout
    editable = [path for path in files_in(export) if layout.role_in(export, path) is Role.PRODUCTION]
    if not editable:
        detail = f"target.editable matches no file that a patch may change on {bench.site.branch}"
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


def _scripts(site: Site) -> Iterator[Diagnosis]:
    """They are looked for and never run: they publish and restart things."""
    promotion = site.policy.promotion
    commands = {f"promotion.{duty}": getattr(promotion, duty) for duty in ("publish", "after", "health")}
    for key, command in {**commands, "discovery.command": site.policy.discovery.command}.items():
        if command is None:
            continue
        if shutil.which(site.harness.root / command[0] if "/" in command[0] else command[0]):
            yield ok(key, f"{command[0]} is there, and executable")
        else:
            remedy = "Install it or `chmod +x` it. A script of the repository is named as ./script."
            yield misconfigured(key, f"{command[0]} is missing, or not executable", remedy)


def _builder(site: Site) -> Iterator[Diagnosis]:
    policy = site.policy.builder
    try:
        yield ok("builder", check_builder(policy, site.harness.root))
        if policy.kind == "command":
            site.ensure_consent(policy)
            mounts_of(policy, site.harness.root, site.hidden)
            yield from _confinement(policy)
    except NoSandbox as fault:
        yield unavailable("builder", fault.cause, fault.remedy)
    except (InputError, Outage) as fault:
        remedy = "Start the model's server" if policy.kind == "model" else "Install what is missing"
        yield unavailable("builder", fault, f"{remedy}, or correct [builder] in {POLICY_FILE}.")
