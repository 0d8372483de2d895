"""Writes docs/options.md from the code: python -m tests.reference"""

import dataclasses
import math
from argparse import SUPPRESS
from pathlib import Path

from pslpy import PSLError
from pslpy.acquisition.settings import POLICIES
from pslpy.cli.arguments import build_parser
from pslpy.inference.settings import METHODS
from pslpy.language.model import Mode
from pslpy.language.modes import settings_for
from pslpy.learning.settings import LEARNERS

DOCS = Path(__file__).parents[1] / "docs"
MODES = {"infer": METHODS, "learn": LEARNERS, "acquire": POLICIES}


def manual_page(keyword, name):
    """The page that says what a mode's options mean."""
    if name in ("rgs", "dcd", "amortize"):
        return "search.md"
    return {"infer": "solver.md", "learn": "learning.md", "acquire": "budgets.md"}[keyword]


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in lines)


def accepted(name, kind, option):
    """As the message about a wrong value puts it."""
    try:
        settings_for(Mode(name, {option: math.nan}), {name: kind})
    except PSLError as error:
        return error.fix.removeprefix("give it ")
    raise AssertionError(f"{name} takes {option}=nan")


def mode_sections():
    for keyword, kinds in MODES.items():
        for name, kind in kinds.items():
            page = manual_page(keyword, name)
            rows = [
                [f"`{field.name}`", str(field.default).lower(), accepted(name, kind, field.name)]
                for field in dataclasses.fields(kind)
            ]
            yield f"### `{keyword} {name}`\n\nExplained in [{page}]({page})."
            yield table(["option", "default", "takes"], rows)


def command_sections():
    commands = build_parser()._subparsers._group_actions[0].choices
    rows = [[f"`{name}`", parser.description] for name, parser in commands.items()]
    yield table(["command", "what it does"], rows)
    users = {}
    for name, parser in commands.items():
        for action in parser._actions:
            if action.default != SUPPRESS:
                value = action.metavar or " or ".join(action.choices or ())
                spelling = f"{', '.join(action.option_strings)} {value}".strip()
                users.setdefault((f"`{spelling}`", action.help or ""), []).append(name)
    rows = [[*argument, ", ".join(names)] for argument, names in users.items()]
    yield table(["argument", "meaning", "commands"], rows)


def page():
    parts = [
        "# Option reference",
        "`python -m tests.reference` writes this page from the code.",
        "## Command line",
        *command_sections(),
        "## Modes",
        "Write a mode in the model file, as in `infer admm(tolerance=1e-6)`, or as `--method`.",
        *mode_sections(),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    (DOCS / "options.md").write_text(page(), "utf-8")
