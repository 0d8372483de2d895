"""The commands and their flags. Each command is the `run` of the module with its name."""

from argparse import Action, ArgumentParser, Namespace
from typing import Any, NoReturn

from pslpy.data.urls import is_url, without_password

_FLAGS: dict[str, dict[str, Any]] = {
    "model": {"metavar": "MODEL", "help": "a .psl file, or a Java PSL config (.json, .yaml)"},
    "--data": {
        "metavar": "SOURCE",
        "help": "a folder, a .data file or a database URL (default: data/ beside the model)",
    },
    "--method": {"metavar": "MODE", "help": "overrides the model's, as in 'admm(tolerance=1e-6)'"},
    "--format": {"choices": ["tsv", "parquet"], "default": "tsv", "help": "of the files written"},
    "--json": {"action": "store_true", "help": "print one JSON object, and nothing else"},
    "--seed": {"type": int, "default": 0, "metavar": "N", "help": "for random choices (default 0)"},
    "--threads": {"type": int, "metavar": "N", "help": "default: one for each core"},
    "--memory": {"metavar": "LIMIT", "help": "as in 2GB; the rest goes to disk (default: all)"},
    "--store": {"metavar": "URL", "help": "duckdb:///FILE keeps the data; postgresql://... joins"},
    "--cluster": {"metavar": "ADDRESS", "help": "of a Dask scheduler, whose workers do the work"},
    "--report": {"metavar": "FILE.html", "help": "also write a page about the run"},
    "--budget": {"type": float, "metavar": "SHARE", "help": "of the cost of buying everything"},
    "--cost": {
        "type": float,
        "metavar": "AMOUNT",
        "help": "the most to spend, in the model's units",
    },
    "--deadline": {"type": float, "metavar": "SECONDS", "help": "stop buying in time for this"},
    "--provider": {
        "action": "append",
        "metavar": "NAME=FILE.py:FUNCTION",
        "help": "run this code for the parts of NAME that are bought",
    },
    "--paid": {"metavar": "FOLDER", "help": "keep what providers deliver here, and reuse it"},
    "-o": {"metavar": "FOLDER", "help": "write a file for each predicate; with a URL, a table"},
}
_RESOURCES = ("--threads", "--memory", "--store", "--cluster")
_URL_FLAGS = {"data", "validation", "store", "cluster", "output", "atom"}


def resources_of(arguments: Namespace) -> dict[str, Any]:
    return {flag[2:]: getattr(arguments, flag[2:]) for flag in _RESOURCES}


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print("pslpy", version("pslpy"))
        parser.exit()


class _Parser(ArgumentParser):
    """Repeats no URL, since a misplaced one may hold a password."""

    def error(self, message: str) -> NoReturn:
        super().error(without_password(message))

    def parse_args(self, *given: Any, **named: Any) -> Any:
        arguments = super().parse_args(*given, **named)
        allowed = _URL_FLAGS - ({"output"} if arguments.command == "learn" else set())
        for name, value in vars(arguments).items():
            if name not in allowed and is_url(value):
                self.error(f"{name.upper()} cannot be a URL; a database goes in --data or --store")
        return arguments


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="pslpy",
        description="Probabilistic soft logic: infer soft truth values from weighted rules.",
        epilog="To begin: pslpy example karate club && pslpy infer club/karate.psl",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *flags: str) -> ArgumentParser:
        own = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for flag in flags:
            own.add_argument(flag, *["--output"] * (flag == "-o"), **_FLAGS[flag])
        return own

    reading = ("model", "--data", "--json", "--seed", *_RESOURCES)
    solving = (*reading, "--method")
    providing = ("--provider", "--paid")
    buying = ("--budget", "--cost", "--deadline", *providing)
    writing = ("-o", "--format", "--report")
    command("infer", "find the most probable values of the targets", *solving, *writing, *buying)

    learn = command("learn", "fit the weights to data with truth", *solving, "--report", *providing)
    learn.add_argument("--validation", metavar="SOURCE", help="data that choose the best round")
    learn.add_argument(
        "-o", "--output", required=True, metavar="LEARNED.psl", help="the model file to write"
    )

    summary = "learn and infer, as Java PSL would with a config"
    run = command("run", summary, "--json", "--seed", *_RESOURCES, *writing)
    run.add_argument("config", metavar="CONFIG", help="a Java PSL config (.json, .yaml)")

    command("check", "find every fault and the size of the grounding, without solving", *reading)

    ground = command("ground", "list the groundings", *solving)
    ground.add_argument("--rule", type=int, metavar="N", help="only this rule's, counting from 0")
    ground.add_argument("--atom", metavar="ATOM", help="only those that hold this atom")
    ground.add_argument("--solve", action="store_true", help="add their distances and forces")
    ground.add_argument("--violated", action="store_true", help="solve, and keep the violated ones")
    ground.add_argument("--limit", type=int, metavar="N", help="default: 100 on a terminal")

    explain = command(
        "explain", "show what pushes an atom up and down", *solving, "--report", *buying
    )
    explain.add_argument("atom", metavar="ATOM", help="as in 'Trusts(ann, bob)'")
    explain.add_argument(
        "--depth", type=int, default=1, metavar="N", help="2 also explains the targets it shows"
    )
    explain.add_argument(
        "--top", type=int, default=5, metavar="N", help="groundings shown on each side (default 5)"
    )

    evaluate = command("evaluate", "score saved predictions against the truth", *reading)
    evaluate.add_argument("folder", metavar="FOLDER", help="as written by pslpy infer -o")

    example = command("example", "list the bundled models, or copy one into a folder")
    example.add_argument("name", nargs="?", metavar="NAME")
    example.add_argument("folder", nargs="?", metavar="FOLDER", help="default: NAME")
    return parser
