"""What is checked anew on each revision of the target."""

from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.domain.packets import TARGET_CHECKS, Finding
from hiro_pipeline.domain.text import count, name_some
from hiro_pipeline.execution.pytest_runs import Selection
from hiro_pipeline.repository import refs
from hiro_pipeline.stages.bench import Bench
from hiro_pipeline.stages.site import Site


def check_target(bench: Bench) -> tuple[Finding, ...]:
    site = bench.site
    answers = zip(TARGET_CHECKS, (_suites_load(site), _tests_collect(bench), _can_offer(site)), strict=True)
    return tuple(Finding(name=name, passed=passed, detail=detail) for name, (passed, detail) in answers)


def _suites_load(site: Site) -> tuple[bool, str]:
    try:
        suites = {"public": site.suites.public, "held-out": site.suites.held_out}
    except InputError as fault:
        return False, str(fault)
    sizes = [count(len(cases), f"{kind} case") for kind, cases in suites.items() if cases is not None]
    return True, " and ".join(sizes) or "there are no case suites"


def _tests_collect(bench: Bench) -> tuple[bool, str]:
    """The run also proves that the target's modules come from the tree under test."""
    policy = bench.site.policy
    # A project whose first test is still to be written has nothing to collect.
    is_untested = policy.suites.regression is None and not (bench.base.export / policy.target.tests).exists()
    suites = [] if is_untested else [policy.regression]
    for arguments in suites + [policy.suites.security] * bool(policy.suites.security):
        run = bench.lab.tests(bench.base, Selection(arguments, only=()))
        if broken := run.having("failed"):
            cause = f"{name_some(test.id for test in broken)} cannot be collected: {broken[0].errors[0]}"
            return False, f"{cause}; `hiro doctor` looks for the remedy"
        if run.fault:
            return False, run.fault
    detail = "there are no tests yet" if is_untested else "the tests collect, and import the tree under test"
    return True, detail


def _can_offer(site: Site) -> tuple[bool, str]:
    """Found out now, and not at the end of the first canary."""
    if site.policy.promotion.mode == "auto":
        return True, "patches land without a branch of their own"
    obstacle = refs.why_no_offers(site.harness.repository)
    return obstacle is None, obstacle or "patches can wait on branches named hiro/<id>"
