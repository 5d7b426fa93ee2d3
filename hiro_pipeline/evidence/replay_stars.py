"""Spelling out the star imports in a case's set-up.

A star can stand only at the top of a file, where linters refuse it and pytest takes whatever it brings
by the name of `test…` or `setup…` for its own.
"""

import ast
from dataclasses import dataclass

from hiro_pipeline.domain.cases import Case, Expectation
from hiro_pipeline.domain.syntax import names_in
from hiro_pipeline.execution.lab import Lab
from hiro_pipeline.execution.trees import Tree


def without_stars(lab: Lab, tree: Tree, case: Case) -> Case:
    setup = _Speller(lab, tree, case).visit(ast.parse(case.setup))
    return case.model_copy(update={"setup": ast.unparse(setup)})


@dataclass
class _Speller(ast.NodeTransformer):
    lab: Lab
    tree: Tree
    case: Case

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        if node.names[0].name != "*":
            return node
        used = names_in(self.case.setup) | names_in(self.case.expression or "")
        if names := sorted(used & self._brought_by(node)):
            return ast.ImportFrom(node.module, list(map(ast.alias, names)), node.level)
        # The case may still rely on what importing the module does.
        return ast.Import([ast.alias(node.module or "")])

    def _brought_by(self, star: ast.ImportFrom) -> set[str]:
        """Only running it can tell. The set-up comes first, since it may be what makes the import work."""
        setup = f"{self.case.setup}\nbrought = {{}}\nexec({ast.unparse(star)!r}, brought)"
        probe = Case(setup=setup, expression="[*brought]", expect=Expectation(contains="__builtins__"))
        names = self.lab.cases(self.tree, [probe]).results[0].observed.value
        return set(map(str, names)) if isinstance(names, list) else set()
