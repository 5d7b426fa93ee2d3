"""A stand-in for `gh`, whose forge is the JSON file that $FORGE names.

Its flags and fields are those of gh's own help, and its replies have the shapes in GitHub's REST manual. It
refuses any other flag, and without --paginate it gives only the first page of a list.
"""

import argparse
import json
import os
import sys
from pathlib import Path

PAGE = 30
FLAGS = {
    "list": ["--head", "--json"],
    "create": ["--head", "--base", "--title", "--body-file"],
    "edit": ["url", "--title", "--body-file"],
    "view": ["url", "--json"],
    "close": ["url", "--comment"],
    "comment": ["url", "--body"],
    "reopen": ["url"],
}


def api(forge, words):
    parser = argparse.ArgumentParser()
    parser.add_argument("path")
    parser.add_argument("--paginate", action="store_true")
    parser.add_argument("--jq", choices=[".[]"])
    options = parser.parse_args(words)
    if (found := forge["api"].get(options.path.removeprefix("repos/{owner}/{repo}/"))) is None:
        sys.exit("gh: Not Found (HTTP 404)")
    found = found[:PAGE] if isinstance(found, list) and not options.paginate else found
    return "\n".join(map(json.dumps, found if options.jq else [found]))


def pull_request(forge, verb, words):
    parser = argparse.ArgumentParser()
    for flag in FLAGS[verb]:
        parser.add_argument(flag)
    options, pulls = parser.parse_args(words), forge["pulls"]
    if verb == "list":
        found = [pull for pull in pulls if (pull["headRefName"], pull["state"]) == (options.head, "OPEN")]
        return json.dumps([{name: pull[name] for name in options.json.split(",")} for pull in found])
    if verb == "create":
        options.url = f"https://github.example.invalid/acme/shop/pull/{len(pulls) + 1}"
        fresh = {"state": "OPEN", "mergeCommit": None, "isCrossRepository": False, "comments": []}
        pulls.append({"url": options.url, "headRefName": options.head, **fresh})
        forge["api"][f"pulls/{len(pulls)}/reviews"] = []
    [pull] = [pull for pull in pulls if pull["url"] == options.url]
    if verb == "view":
        return json.dumps({name: pull[name] for name in options.json.split(",")})
    if verb in ("create", "edit"):
        pull.update(title=options.title, body=Path(options.body_file).read_text())
    pull["state"] = {"close": "CLOSED", "reopen": "OPEN"}.get(verb, pull["state"])
    pull["comments"] += filter(None, [getattr(options, "comment", None), getattr(options, "body", None)])
    return options.url


if __name__ == "__main__":
    file = Path(os.environ["FORGE"])
    forge, (group, *words) = json.loads(file.read_text()), sys.argv[1:]
    if forge["down"]:
        sys.exit("error connecting to api.github.com")
    print(api(forge, words) if group == "api" else pull_request(forge, words[0], words[1:]))
    file.write_text(json.dumps(forge))
