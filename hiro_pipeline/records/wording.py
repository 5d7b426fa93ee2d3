"""The words that a person is shown in place of the names that are stored."""

_STATES = {
    "waiting": "waiting",
    "building": "being built",
    "retrying": "between attempts",
    "evaluating": "being tested",
    "canary": "in the canary",
    "awaiting_approval": "awaiting approval",
    "implemented": "landed",
    "rejected": "rejected",
    "artifact_blocked": "blocked",
    "superseded": "no longer needed",
    "rolled_back": "rolled back",
}
_OUTCOMES = {
    "construction_failure": "there was no usable patch",
    "evaluation_rejection": "the patch made the results worse",
    "safety_rejection": "the patch is unsafe",
    "operator_rejection": "a person rejected it",
    "infrastructure_blocked": "an outage got in the way",
    "hypothesis_disproven": "the bug does not reproduce",
}
_OBSTACLES = {
    "stale_anchor": "the builder's edit did not match the file",
    "duplicate_creation": "the builder tried to create a file that exists",
    "empty_plan": "no edit was made",
    "malformed_plan": "the builder's answer could not be read",
    "context_overflow": "the task was too long for the model",
    "cut_off": "the model's answer was cut off",
    "builder_timeout": "the builder ran out of time",
    "builder_failed": "the builder stopped with an error",
    "repeated_patch": "an edit that had failed came again",
    "gave_up": "the builder found no fix",
    "patch_application": "the patch does not apply",
    "privacy": "the patch holds a secret or a private input",
    "scope": "the patch changes more than it may",
    "syntax": "the patch does not compile",
    "not_fixed": "the patch does not fix the bug",
    "no_contrast": "the fix is not proven",
    "hollow_proof": "the test proves no real fix",
    "changed_behaviour": "the refactor changes behaviour",
    "broken_tests": "the patch breaks tests",
    "failed_command": "a linter or type checker objects",
    "no_evidence": "the patch could not be measured",
    "canary_miss": "the patch failed in its canary",
}
_STRATEGIES = {
    "initial": "the first approach",
    "correct_edit": "correcting the last edit",
    "change_implementation_strategy": "another approach",
    "mechanism_revision": "rethinking the cause",
}
_ORIGINS = {
    "builder": "written by the builder",
    "supplied": "supplied by a person",
    "reapplied": "an earlier patch, applied again",
    "nothing": "nothing was built",
}
_RATES = {
    "builder_yield": "builds that gave a usable patch",
    "valid_contrast": "patches with a test that went from red to green",
    "evaluation_rejections": "evaluations that the patch lost",
    "canary_misses": "canaries that failed",
    "causal_trial_failures": "builder repairs that did not help",
}
WORDS = _STATES | _OUTCOMES | _OBSTACLES | _STRATEGIES | _ORIGINS | _RATES


def plain(name: str) -> str:
    """For a state, an outcome, an obstacle, a strategy, a patch's origin or a rate of the funnel."""
    return WORDS.get(name) or spaced(name)


def in_state(subject: str, state: str) -> str:
    return f"{subject} {'has' if state == 'implemented' else 'is'} {plain(state)}"


def spaced(name: str) -> str:
    return name.replace("_", " ")


def capitalised(text: str) -> str:
    """`str.capitalize` would put the rest in lower case."""
    return text[:1].upper() + text[1:]
