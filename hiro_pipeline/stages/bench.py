"""All that it takes to run the target's code: a lab, and a fresh export of the base."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.domain.errors import Outage, Tampering
from hiro_pipeline.domain.packets import Construction
from hiro_pipeline.domain.record import sha256
from hiro_pipeline.evidence.baselines import Baselines
from hiro_pipeline.execution.interpreter import locate, question
from hiro_pipeline.execution.lab import Lab
from hiro_pipeline.execution.sandbox import Sandbox
from hiro_pipeline.execution.scratch import scratch
from hiro_pipeline.execution.trees import Tree
from hiro_pipeline.repository.drafts import changes_between, merged
from hiro_pipeline.repository.exports import export
from hiro_pipeline.stages.commands import run_command
from hiro_pipeline.stages.site import Site


@dataclass(frozen=True)
class Bench:
    site: Site
    lab: Lab
    base: Tree
    baselines: Baselines

    def changes_of(self, candidate: Construction) -> tuple[FileChange, ...]:
        return changes_between(
            self.site.harness.repository, self.site.head, frozen_tree(self.site, candidate)
        )


@contextmanager
def bench_at(site: Site) -> Iterator[Bench]:
    harness, policy = site.harness, site.policy
    site.ensure_consent(policy.sandbox)
    interpreter = question(locate(policy.target.python, harness.root))
    with exported(site, site.head) as base:
        import_paths = policy.target.import_paths or (("src",) if (base.export / "src").is_dir() else (".",))
        sandbox = Sandbox(policy.sandbox, interpreter, import_paths, harness.root, site.hidden, site.secrets)
        carried = [sha256(file.read_bytes()) for file in site.carried]
        environment = [sandbox.isolation, repr(sandbox.passed_environment()), harness.own_code.whole]
        key = [
            harness.repository.tree_of(site.head),
            policy.digest(),
            interpreter.digest(),
            *carried,
            *environment,
        ]
        baselines = Baselines(harness.home / "baselines", sha256(" ".join(key)))
        try:
            yield Bench(site, (harness.make_lab or Lab)(policy, sandbox), base, baselines)
        finally:
            sandbox.closed.set()


@contextmanager
def exported(site: Site, commit: str) -> Iterator[Tree]:
    with scratch() as folder:
        export(site.harness.repository, commit, folder, site.carried)
        yield Tree(folder)


def frozen_tree(site: Site, candidate: Construction) -> str:
    """Made again from the packet, since git may have collected objects that no ref held."""
    tree = merged(site.harness.repository, candidate.base_commit, candidate.patch)
    if tree is None or tree != candidate.tree:
        raise Tampering(f"the frozen patch no longer gives the tree {candidate.tree}")
    return tree


def ensure_ready(site: Site) -> None:
    """Asked before a measurement, and again after one that failed: a target that is down proves nothing."""
    if (command := site.policy.suites.ready) and not (ran := run_command(site, command)).succeeded:
        raise Outage(f"suites.ready failed: {ran.summary}")
