"""Checking all that the pipeline needs of a target, in the order in which one thing rests on another."""

import os
import shutil
from collections.abc import Iterator

from hiro_pipeline.builders.choice import check_builder
from hiro_pipeline.domain.errors import InputError, Outage
from hiro_pipeline.domain.layout import Role
from hiro_pipeline.domain.policy import POLICY_FILE
from hiro_pipeline.domain.text import count
from hiro_pipeline.execution import bubblewrap
from hiro_pipeline.execution.interpreter import BadInterpreter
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
    except InputError as fault:
        yield misconfigured("files", fault, f"Correct that in {POLICY_FILE} or in the checkout.")
    except Outage as outage:
        yield unavailable("suites", outage, "The suites cannot run until that is mended; then ask again.")
    yield from _scripts(site)
    yield _builder(site)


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
        yield from _sandbox(bench)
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


def _sandbox(bench: Bench) -> Iterator[Diagnosis]:
    policy = bench.site.policy.sandbox
    if bench.lab.sandbox.isolation == "bubblewrap":
        yield ok("sandbox", f"bubblewrap, {'with' if policy.network else 'without'} the network")
    else:
        detail = "candidate code runs as a plain child process, and can reach all that you can"
        if obstacle := bubblewrap.why_unusable():
            yield warning(
                "sandbox", f"{detail} ({obstacle})", "Install bubblewrap, or run Hiro in a container."
            )
        else:
            yield warning("sandbox", detail, 'bubblewrap works here: set sandbox.isolation = "auto".')
    for name in policy.pass_env:
        if name not in os.environ:
            yield warning(
                "sandbox", f"sandbox.pass_env names {name}, which is not set", "Export it, or drop it."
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


def _builder(site: Site) -> Diagnosis:
    policy = site.policy.builder
    try:
        detail = check_builder(policy, site.harness.root)
    except (InputError, Outage) as fault:
        remedy = "Start the model's server" if policy.kind == "model" else "Install the command"
        return unavailable("builder", fault, f"{remedy}, or correct [builder] in {POLICY_FILE}.")
    if policy.kind == "command":
        return warning("builder", detail, "Use the agent's own sandbox, or wrap it in a container.")
    return ok("builder", detail)
