"""Every edit that the templates offer for the suspects, the likeliest first."""

import ast
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hiro_pipeline.builders.templates import additions, replacements, statements
from hiro_pipeline.builders.templates.sites import EditSite
from hiro_pipeline.builders.templates.source import Mutation, Splice
from hiro_pipeline.builders.templates.suspects import Suspect, own_expressions

_TEMPLATES = (*replacements.TEMPLATES, *additions.TEMPLATES, *statements.TEMPLATES)
_MOST_SUSPECTS = 300
_ORPHAN_COST = 4
_ADOPTION_COST = -2


def edits_for(suspects: Sequence[Suspect]) -> list[Mutation]:
    edits = [
        replace(edit, cost=edit.cost + math.log2(suspects[0].score / suspect.score))
        for suspect in suspects[:_MOST_SUSPECTS]
        for edit in _edits_in(suspect.site)
    ]
    cheapest: dict[tuple[str, Splice], Mutation] = {}
    for edit in sorted(edits, key=lambda edit: (edit.cost, len(edit.splice.text))):
        cheapest.setdefault((edit.source.path, edit.splice), edit)
    return list(cheapest.values())


def _edits_in(whole: EditSite) -> Iterator[Mutation]:
    source, reads = whole.source, _reads_of_locals(whole)
    for node in (whole.node, *own_expressions(whole.node)):
        site = replace(whole, node=node)
        for template in _TEMPLATES:
            offered = dict.fromkeys(template.splices(site))
            splices = [
                splice for splice in offered if splice.text != source.between(splice.start, splice.end)
            ]
            for splice in splices:
                # The more alternatives a template has here, the likelier that one fits by chance.
                cost = template.cost + math.log2(len(splices))
                cost += _cost_to_names(source.between(splice.start, splice.end), splice.text, reads)
                yield Mutation(source, splice, node.lineno, template.name, cost)


def _reads_of_locals(site: EditSite) -> dict[str, int]:
    nodes = list(ast.walk(site.function)) if site.function else []
    names = [node for node in nodes if isinstance(node, ast.Name)]
    reads = Counter(name.id for name in names if isinstance(name.ctx, ast.Load))
    bound = [name.id for name in names if isinstance(name.ctx, ast.Store)]
    return {name: reads[name] for name in bound + [node.arg for node in nodes if isinstance(node, ast.arg)]}


def _cost_to_names(old: str, new: str, reads: dict[str, int]) -> float:
    """Variables are meant to be read: a fix seldom leaves one unread, and often reads one that was."""
    gained = Counter(re.findall(r"\w+", new))
    gained.subtract(re.findall(r"\w+", old))
    changed = [(reads[name], reads[name] + gain) for name, gain in gained.items() if name in reads]
    return sum(
        _ORPHAN_COST * (after <= 0 < before) + _ADOPTION_COST * (before == 0 < after)
        for before, after in changed
    )
