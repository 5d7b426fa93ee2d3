"""How often a prompt, written from a report's words alone, holds the code that the real fix changed.

    python benchmarks/context.py FIXES.json CLONES [--window 8192] [--prompts FOLDER]

FIXES.json lists objects with `id`, `repo` (owner/name), `parent` and `fix` (commits), `source_files` and
`report`. CLONES holds a clone of each repository under its name. No model is asked.
"""

import argparse
import io
import json
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path

from hiro_pipeline.builders.context.passages import Index
from hiro_pipeline.builders.kit import Kit
from hiro_pipeline.builders.model.prompter import Prompter, Question
from hiro_pipeline.builders.model.window import Window
from hiro_pipeline.builders.prompts.context import PromptContext
from hiro_pipeline.records.building import BuildTask
from hiro_pipeline.records.layout import Layout
from hiro_pipeline.records.policy import Policy
from hiro_pipeline.records.text import clip


def git(clone, *arguments):
    return subprocess.run(["git", "-C", clone, *arguments], check=True, capture_output=True).stdout


def prompt_for(fix, folder, window):
    """The whole package is editable, so that the fix's files give nothing away."""
    packages = {path.split("/")[0] for path in fix["source_files"]}
    policy = Policy.model_validate({"target": {"editable": sorted(packages)}})
    prompter = Prompter(PromptContext(policy, Kit({}), (), ()), Index.of(folder, Layout(policy)))
    task = BuildTask(title=clip(fix["report"], 80), body=fix["report"], needs_test=True)
    return prompter, prompter.write(Question(task), window.prompt_bytes)


def changed_passages(fix, clone, index):
    """The functions, classes and statements in which the fix changes a line or adds one."""
    for path in fix["source_files"]:
        diff = git(clone, "diff", "--unified=0", fix["parent"], fix["fix"], "--", path).decode()
        hunks = re.findall(r"^@@ -(\d+)(?:,(\d+))?", diff, re.MULTILINE)
        # A hunk that only adds has no old lines; it counts as the line on either side of it.
        lines = {int(start) - 1 + step for start, size in hunks for step in range(int(size or 1) or 2)}
        for passage in index.code:
            if passage.path == path and passage.name and lines & set(passage.lines) - set(passage.docstring):
                yield passage


def is_shown(passage, prompt):
    """Every line of its code, in order."""
    lines = iter(prompt.splitlines())
    code = (passage.source.lines[line] for line in passage.lines if line not in passage.docstring)
    return all(line in lines for line in code)


def measure(fix, clones, window):
    clone = clones / fix["repo"].split("/")[-1]
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(git(clone, "archive", fix["parent"]))) as archive:
            archive.extractall(folder, filter="data")
        prompter, prompt = prompt_for(fix, Path(folder), window)
    changed = list(changed_passages(fix, clone, prompter.index))
    return prompt, changed, [passage for passage in changed if not is_shown(passage, prompt)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fixes", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--window", type=int, default=8192)
    parser.add_argument("--prompts", type=Path, help="a folder to write the prompts to")
    arguments = parser.parse_args()
    window = Window(arguments.window)
    fixes = json.loads(arguments.fixes.read_text(encoding="utf-8"))
    whole = partly = named = 0
    for fix in fixes:
        prompt, changed, missing = measure(fix, arguments.clones, window)
        whole += bool(changed) and not missing
        partly += len(missing) < len(changed)
        named += bool(changed) and all(f"{passage.place}(" in prompt for passage in missing)
        shown = f"{len(changed) - len(missing)} of {len(changed)} shown"
        lacks = ", ".join(passage.name for passage in missing)
        print(f"{fix['id']:28} {window.estimate(prompt):6} tokens  {shown}  {lacks}")
        if arguments.prompts:
            arguments.prompts.mkdir(parents=True, exist_ok=True)
            (arguments.prompts / f"{fix['id']}.md").write_text(prompt, encoding="utf-8")
    print(f"Of {len(fixes)} prompts, {whole} hold all of the changed code and {partly} hold some.")
    print(f"{named} hold all of it, or list what they lack among the code that the model may ask for.")


if __name__ == "__main__":
    main()
