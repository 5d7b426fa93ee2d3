from pathlib import Path

from hiro_pipeline.lifecycle.states import MOVES, State


def test_the_manuals_diagram_is_the_table_of_moves():
    arrows = [f"    {old} --> {new}" for old in State for new in State if new in MOVES[old]]
    diagram = "\n".join(["```mermaid", "stateDiagram-v2", *arrows, "```"])
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
    assert diagram in page, f"docs/architecture.md should hold:\n{diagram}"
