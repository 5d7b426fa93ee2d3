"""Running each of the target's suites once on the head of the branch, as a baseline would."""

from collections.abc import Iterator, Sequence

from hiro_pipeline.onboarding.collecting import known_remedy, trouble_collecting, trouble_in
from hiro_pipeline.onboarding.diagnosis import Diagnosis, misconfigured, ok, unavailable, warning
from hiro_pipeline.onboarding.plain_run import compare_with_a_plain_run
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.errors import InputError, RetryLater
from hiro_pipeline.records.runs import TestRun
from hiro_pipeline.records.text import count, duration, name_some
from hiro_pipeline.sandbox.runs import Selection

_WRITE_A_TEST = "Commit a test that passes, or point suites.regression at one: the canary needs it."
_LOOK_AT_THE_SANDBOX = (
    "If they pass in your checkout, see target.carry, and sandbox.env, pass_env, mounts and hosts."
)


def check_tests(workspace: Workspace, *, plain: bool) -> Iterator[Diagnosis]:
    policy = workspace.policy
    if policy.target.build:
        workspace.project.say("Building")
        workspace.runner.sandbox.built(workspace.base)
        yield ok("build", f"{' '.join(policy.target.build)} succeeds")
    if workspace.is_untested:
        yield warning("tests", f"there is no folder {name_some(policy.target.tests)}", _WRITE_A_TEST)
    else:
        workspace.project.say("Running the tests")
        run = workspace.runner.tests(workspace.base, Selection(policy.regression))
        yield from _regression(workspace, run)
        if plain and not run.fault:
            yield from compare_with_a_plain_run(workspace, run)
    others = {
        "suites.security": policy.suites.security,
        "canary.tests": policy.canary.tests,
        **{f"canary.mechanisms.{name}": tests for name, tests in policy.canary.mechanisms.items()},
    }
    for key, arguments in others.items():
        if arguments and (trouble := trouble_collecting(workspace, arguments)):
            yield misconfigured(key, trouble.cause, trouble.remedy)
        elif arguments:
            yield ok(key, "the tests collect")


def _regression(workspace: Workspace, run: TestRun) -> Iterator[Diagnosis]:
    if trouble := trouble_in(workspace, run):
        yield misconfigured("imports", trouble.cause, trouble.remedy)
        return
    yield ok("imports", "the tests collect, and import the tree under test")
    passed, failed = run.having("passed"), run.having("failed")
    if failed:
        detail = f"{name_some(test.id for test in failed)} failed without any patch: {failed[0].errors[0]}"
        remedy = known_remedy(workspace, str(failed[0].errors[0])) or _LOOK_AT_THE_SANDBOX
        yield warning("tests", detail, f"No patch is blamed for that, but such tests guard nothing. {remedy}")
    if passed:
        yield ok("tests", f"{count(len(passed), 'test')} passed in {duration(run.seconds)}")
    else:
        yield warning("tests", "no test passed", _WRITE_A_TEST)


def check_cases(workspace: Workspace) -> Iterator[Diagnosis]:
    try:
        suites = workspace.suites
    except InputError as fault:
        yield misconfigured("cases", fault, "Correct the file, or its path under [suites].")
        return
    for key, cases in {"suites.public": suites.public, "suites.held_out": suites.held_out}.items():
        if cases is not None:
            yield _case_suite(workspace, key, cases)


def _case_suite(workspace: Workspace, key: str, cases: Sequence[Case]) -> Diagnosis:
    if not cases:
        return misconfigured(key, "it holds no cases, so no patch can pass it", f"Add some, or drop {key}.")
    run = workspace.runner.cases(workspace.base, cases)
    if run.fault:
        return misconfigured(key, run.fault, "Correct the cases, or target.import_paths.")
    if unreached := [result for result in run.results if not result.observed.ran]:
        detail = f"{count(len(unreached), 'case')} never reached the call: {unreached[0].observed.raised}"
        return warning(key, detail, "Correct their `call` or `setup`, or target.import_paths.")
    return ok(key, f"{sum(result.held for result in run.results)} of {count(len(cases), 'case')} held")


def check_linters(workspace: Workspace) -> Iterator[Diagnosis]:
    policy = workspace.policy
    commands = {f"suites.commands.{name}": command for name, command in policy.suites.commands.items()}
    # Given no files, some formatters would wait for input.
    formatter = {"builder.format": (policy.builder.format[0], "--help")} if policy.builder.format else {}
    for key, command in (commands | formatter).items():
        try:
            child = workspace.runner.tool(workspace.base, command)
        except RetryLater as outage:
            yield unavailable(key, outage, f"Install it beside the interpreter or on PATH, or drop {key}.")
            continue
        if key in formatter:
            yield ok(key, f"{command[0]} is installed")
        elif child.exit_code:
            remedy = "Until it passes without a patch, it judges none. Mend its findings, or narrow it."
            yield warning(key, f"{' '.join(command)} {child.ending}", remedy)
        else:
            yield ok(key, f"{' '.join(command)} passes")
