"""The policy that suits a repository as it stands."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hiro_pipeline.git.trees import export
from hiro_pipeline.onboarding.environment import CollectionRun, best_environment
from hiro_pipeline.onboarding.needs import find_build, find_mounts, find_variables
from hiro_pipeline.onboarding.settings import pytest_paths, pytest_words
from hiro_pipeline.onboarding.shape import compiled_sources, find_shape, tells_the_shape
from hiro_pipeline.onboarding.tools import find_tools
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.policy import BuilderPolicy, Policy, SandboxPolicy, SuitesPolicy, TargetPolicy
from hiro_pipeline.sandbox.folders import Tree, files_in, scratch
from hiro_pipeline.sandbox.interpreter import locate
from hiro_pipeline.sandbox.levels import NoSandbox, choose_level

# Django's and unittest's runners find such files, so their users expect them to run.
_WITH_TESTS_PY = ("-o", "python_files=test_*.py *_test.py tests.py")


@dataclass(frozen=True)
class ProposedPolicy:
    policy: Policy
    caveats: tuple[str, ...]


def propose_policy(project: Project) -> ProposedPolicy:
    sketch, sources = _sketch(project)
    try:
        choose_level(sketch.policy.sandbox)
    except NoSandbox as fault:
        return ProposedPolicy(
            sketch.policy, (f"No test was run, so this is read from the files alone: {fault}.",)
        )
    collection = best_environment(sketch, [*sources, *sketch.policy.target.tests])
    target, regression = collection.workspace.policy.target, sketch.policy.suites.regression
    project.say("Trying the project's linters")
    with collection.workspace as workspace:
        tools = find_tools(workspace.runner, workspace.base, sources)
        packages = workspace.runner.sandbox.interpreter.packages
    # Timing loops would make every run of the suite many times longer.
    if regression and any(name.startswith("pytest_benchmark-") for name in packages):
        regression = (*regression, "--benchmark-disable")
    # The path of Hiro's own interpreter means nothing on another machine.
    if target.python == sys.executable == str(locate(None, project.root)):
        target = target.model_copy(update={"python": None})
    policy = Policy(
        target=target,
        suites=SuitesPolicy(regression=regression, commands=tools.commands),
        builder=BuilderPolicy(format=tools.format),
        sandbox=sketch.policy.sandbox,
    )
    trouble = [f"{collection.trouble.cause}\n{collection.trouble.remedy}"] if collection.trouble else []
    if trouble and target.python is None:
        trouble.append("The tests ran under Hiro's own Python. `hiro init --force` prefers a .venv.")
    untested = (
        [] if regression else ["No tests were found. A fix can land only once there is one that passes."]
    )
    return ProposedPolicy(policy, (*tools.left_out, *_notes(collection, packages), *untested, *trouble))


def _notes(collection: CollectionRun, packages: Sequence[str]) -> Iterator[str]:
    sandbox = collection.workspace.policy.sandbox
    if collection.unbuilt:
        yield f"target.build is left out, so a change to compiled code will be held: {collection.unbuilt}"
    if sandbox.mounts:
        yield f"Every patch's code will be able to read {', '.join(sandbox.mounts)}; see sandbox.mounts."
    if "DJANGO_SETTINGS_MODULE" in sandbox.env and not any(n.startswith("pytest_django-") for n in packages):
        yield "Django's tests need pytest-django in order to run under pytest; install it."


def _sketch(project: Project) -> tuple[Workspace, list[str]]:
    """What the files alone can tell, and the code's top-level paths."""
    repository = project.repository
    branch = repository.branch(repository.ask("symbolic-ref", "--short", "HEAD"))
    if (head := repository.resolve(f"refs/heads/{branch}")) is None:
        raise InputError(f"{project.root} has no commit on {branch}; commit the project there first")
    with scratch() as folder:
        export(repository, head, folder)
        shape = find_shape(Tree(folder).read(tells_the_shape))
        test_paths, import_paths = pytest_paths(folder, "testpaths"), pytest_paths(folder, "pythonpath")
        has_doctests = "--doctest-modules" in pytest_words(folder, "addopts")
        options = _WITH_TESTS_PY if shape.hides_tests and not pytest_words(folder, "python_files") else ()
        build, variables = find_build(folder), find_variables(folder)
        sandbox = SandboxPolicy(env=variables, mounts=find_mounts(folder, variables))
        editable = (*shape.editable, *(compiled_sources(files_in(folder), shape) if build else ()))
    if not editable:
        raise InputError(f"there is no Python code to improve among the files committed on {branch}")
    target = TargetPolicy(
        branch=branch,
        editable=editable,
        import_paths=tuple(dict.fromkeys([*shape.import_paths, *import_paths])),
        tests=shape.tests,
        build=build,
    )
    sources = list(map(str, shape.sources))
    # A bare `pytest` would find the doctests, and one that is given only the tests folder would not.
    found = [*shape.test_paths, *sources] if has_doctests and shape.test_paths != ["."] else shape.test_paths
    suites = SuitesPolicy(regression=(*(test_paths or found), *options) or None)
    return Workspace(project, Policy(target=target, suites=suites, sandbox=sandbox), branch, head), sources
