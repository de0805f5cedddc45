"""In-context learning in a world where the Bayes-optimal learner is exact."""

import sys

from icl_lab import flags, run
from icl_lab.commands import ask, explore, seeds, train, world
from icl_lab.llm import command as llm
from icl_lab.scripts import SCRIPTS, all_tables, script
from icl_lab.streams import plain_errors, run_command
from icl_world import unknown

COMMANDS = dict(world=world, ask=ask, explore=explore, train=train, seeds=seeds, llm=llm)  # noqa: C408


def main() -> None:
    with plain_errors():
        parser = flags.Parser(prog="icl-world", description=__doc__)
        commands = parser.add_subparsers(title="commands, each with its own --help", required=True)

        def command(name: str, description: str | None) -> flags.Parser:
            summary = str(description).partition("\n")[0]
            return commands.add_parser(name, help=summary, description=description)

        run.add_flags(command("all", "Every table of the lecture."), all_tables())
        for number in SCRIPTS:
            tables = run.tables_in(vars(script(number)))
            run.add_flags(command(number, script(number).__doc__), tables)
        for name, module in COMMANDS.items():
            module.add_flags(subparser := command(name, module.__doc__))
            subparser.set_defaults(run=module.main)

        name, *arguments = sys.argv[1:] or ["help"]
        name = "--help" if name in ("help", "-h") else name.lower().zfill(2)
        if name not in (*commands.choices, "--help"):
            raise unknown("command", name, commands.choices)
    run_command(parser, [name, *arguments])
