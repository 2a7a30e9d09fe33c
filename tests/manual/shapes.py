"""Reads the shapes of the JSON documents from docs/json.md."""

import re

from tests.project import ROOT


def parse_shape(words):
    shape = {}
    for word in words:
        if word in "]}":
            break
        shape[word.rstrip("[{")] = parse_shape(words) if word[-1] in "[{" else None
    return shape


def json_shapes():
    """Maps each command to its keys, and each key to the keys within it, or to None."""
    page = (ROOT / "docs/json.md").read_text()
    abbreviations = re.search(r"^```text\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1]
    for name, keys in reversed(re.findall(r"^([A-Z]+) +(.*)", abbreviations, re.MULTILINE)):
        page = re.sub(rf"\b{name}\b", keys, page)
    return {
        command: parse_shape(iter(re.findall(r"\w+[\[{]?|[\]}]", keys)))
        for commands, keys in re.findall(r"^\| (`.*`) \| `(.*)` \|$", page, re.MULTILINE)
        for command in re.findall("`(.*?)`", commands)
    }
