"""From a patch or an edited folder to a construction: the tree, and its answers at the gates."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.stages import prove
from hiro_pipeline.gates.statements import edit_digest
from hiro_pipeline.git.trees import changes_between, draft
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.building import Proposal
from hiro_pipeline.records.cases import Call
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange, Role
from hiro_pipeline.records.packets import Construction, Origin
from hiro_pipeline.records.text import printable
from hiro_pipeline.records.verdicts import PATCH_APPLIES, PATCH_PROPOSED, PRIVACY, GateResult, Judgement

_EMPTY = "the patch changes nothing"
REPEAT = "this production edit, comments and layout aside, has already failed or is quarantined"


@dataclass(frozen=True)
class Constructor:
    workspace: Workspace
    idea: Idea
    repair: bool = False
    proposed: tuple[Call, ...] = ()

    def trying(self, proposals: Iterable[Proposal]) -> "Constructor":
        """An input stays once it is proposed, or a builder could clear a hold by leaving it out."""
        inputs = {call.digest(): call for proposal in proposals for call in proposal.inputs}
        return replace(self, proposed=(*self.proposed, *inputs.values()))

    def refusal(self, origin: Origin, gate: GateResult) -> Construction:
        return Construction(origin=origin, base_commit=self.workspace.head, gates=(gate,))

    def patch(self, patch: bytes, spent: Collection[str] = ()) -> Construction:
        workspace = self.workspace
        with draft(workspace.repository, workspace.head) as index:
            if cause := index.apply(patch):
                gate = Judgement.failed(f"the patch does not apply: {cause}").named(PATCH_APPLIES)
                return self._unkept(Origin.SUPPLIED, gate, patch)
            tree = index.tree()
        return self.tree(tree, Origin.SUPPLIED, spent)

    def folder(self, folder: Path, spent: Collection[str]) -> Construction:
        workspace = self.workspace
        with draft(workspace.repository, workspace.head) as index:
            index.take_folder(folder)
            tree = index.tree()
        return self.tree(tree, Origin.BUILDER, spent)

    def tree(self, tree: str, origin: Origin, spent: Collection[str] = ()) -> Construction:
        workspace, runner, built = self.workspace, self.workspace.runner, origin is Origin.BUILDER
        repository = workspace.repository
        changes = changes_between(repository, workspace.head, tree)
        changes = self._builders_own(changes) if built else changes
        if not changes:
            return self.refusal(origin, Judgement.failed(_EMPTY).named(PATCH_PROPOSED))
        meaning = edit_digest(runner.layout.select(changes, Role.PRODUCTION, Role.PROTECTED))
        if meaning in spent:
            repeat = self._unkept(
                origin, Judgement.failed(REPEAT).named(PATCH_PROPOSED), repository.diff(workspace.head, tree)
            )
            return repeat.model_copy(update={"meaning": meaning})
        proven = prove(
            GateContext(
                workspace, self.idea, changes, repair=self.repair, built=built, proposed=self.proposed
            )
        )
        if (last := proven.proof.gates[-1]).name == PRIVACY:
            return self._unkept(origin, last, repository.diff(workspace.head, tree))
        with draft(repository, workspace.head) as index:
            index.take_changes(proven.changes)
            tree = index.tree()
        # The formatter may have undone the whole edit.
        if tree == repository.tree_of(workspace.head):
            return self.refusal(origin, Judgement.failed(_EMPTY).named(PATCH_PROPOSED))
        return Construction(
            origin=origin,
            base_commit=workspace.head,
            gates=(
                Judgement.passed(f"it applies to {workspace.head[:10]}").named(PATCH_APPLIES),
                *proven.proof.gates,
            ),
            tree=tree,
            patch=repository.diff(workspace.head, tree),
            changed_files=tuple(printable(change.path) for change in proven.changes),
            meaning=meaning,
            proof=proven.proof,
            spent_meanings=(meaning,) if proven.proof.edit_at_fault else (),
            screened_as_private=self.idea.private,
        )

    def _unkept(self, origin: Origin, gate: GateResult, patch: bytes) -> Construction:
        """A refusal with no tree, so that no commit is made of it, and with no credential in its patch."""
        masked = self.workspace.secrets.credentials.mask(patch.decode(errors="surrogateescape"))
        return self.refusal(origin, gate).model_copy(
            update={"patch": masked.encode(errors="surrogateescape")}
        )

    def _builders_own(self, changes: tuple[FileChange, ...]) -> tuple[FileChange, ...]:
        """An export has carried files and lacks bytecode, and neither is the builder's doing."""
        workspace, layout = self.workspace, self.workspace.runner.layout
        carried = set(workspace.carried)
        # A builder's own test would take a private replay into the commit.
        hides_tests = self.idea.private and self.idea.replay
        return tuple(
            change
            for change in changes
            if "__pycache__" not in Path(change.path).parts
            and not (change.before is None and workspace.root / change.path in carried)
            and not (hides_tests and layout.role_of(change) is Role.TEST)
        )
