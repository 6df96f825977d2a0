"""A small project, written to the Markdown convention, that is clean under every rule."""

import json
from dataclasses import replace
from pathlib import Path

from pursuant.avouch.adapters.configured import configured_facts
from pursuant.avouch.checks import check
from pursuant.avouch.config import read_config
from pursuant.base.folder import Folder
from pursuant.base.yamlfile import load_yaml

FOLDER = Path(__file__).parent / "cards"
FILES = {path.name: path.read_text(encoding="utf-8") for path in FOLDER.iterdir()}
GONE = "GONE"


def edit(data, changes):
    """Apply `path = YAML value` lines. A last step of `-` appends, and GONE deletes."""
    for change in filter(None, map(str.strip, changes.splitlines())):
        path, _, text = change.partition(" = ")
        *steps, last = path.split("/")
        holder = data
        for step in steps:
            holder = holder[int(step) if isinstance(holder, list) else step]
        if last == "-":
            holder.append(load_yaml(text, "change"))
        elif text == GONE:
            del holder[int(last) if isinstance(holder, list) else last]
        else:
            holder[int(last) if isinstance(holder, list) else last] = load_yaml(text, "change")
    return data


def ontology(changes=""):
    return edit(load_yaml(FILES["cards.ontology.yaml"], "cards.ontology.yaml"), changes)


def facts(text=(), config="", evidence="", **replaced):
    """`text` is a pair: what to find in the document, and what to put in its place."""
    assert not text or text[0] in FILES["design.md"]
    files = {
        "design.md": FILES["design.md"].replace(*text) if text else FILES["design.md"],
        "avouch.config.json": json.dumps(edit(json.loads(FILES["avouch.config.json"]), config)),
        "evidence.json": json.dumps(edit(json.loads(FILES["evidence.json"]), evidence)),
    }
    folder = Folder(None, {name: content.encode() for name, content in files.items()})
    return replace(configured_facts(folder, read_config(folder, "avouch.config.json")), **replaced)


def named(problems):
    return sorted(f"{each.rule} {each.kind} {each.key}" for each in problems)


def violations(changes="", **sources):
    return named(check(ontology(changes), facts(**sources), "cards.ontology.yaml").violations)
