"""icl-world: in-context learning in a world where the Bayes-optimal learner is exact.

    icl-world all            every table of the lecture
    icl-world 01 ... 05      one script's tables
    icl-world world          the tasks, the catalogue, sample documents and the models
    icl-world ask PROMPT     the posterior and each predictor's answer, for a prompt of your own
    icl-world train          train every model again
    icl-world seeds          count the training seeds under which each finding holds
    icl-world llm [FILE]     bias and calibration in a real language model

Each has its own --help.
"""

import importlib
import sys

from icl_lab import flags
from icl_lab.scripts import SCRIPTS, all_tables, script
from icl_world import unknown

COMMANDS = {
    "world": "icl_lab.world_command",
    "ask": "icl_lab.ask_command",
    "train": "icl_lab.train_command",
    "seeds": "icl_lab.seeds_command",
    "llm": "icl_lab.llm.command",
}


def main() -> None:
    command, *arguments = sys.argv[1:] or ["--help"]
    command = command.lower().zfill(2)
    prog = f"icl-world {command}"
    with flags.plain_errors():
        if command in ("-h", "--help", "help"):
            print(__doc__)
        elif command == "all":
            flags.main(all_tables(), "Every table of the lecture.", arguments, prog)
        elif command in SCRIPTS:
            flags.main(script(command).TABLES, script(command).__doc__, arguments, prog)
        elif command in COMMANDS:
            module = importlib.import_module(COMMANDS[command])
            module.main(flags.Parser(module.__doc__, prog), arguments)
        else:
            raise unknown("command", command, ["all", *SCRIPTS, *COMMANDS])
