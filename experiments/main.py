"""`kgjax NAME ...`, which is `python -m experiments.NAME ...`."""

import importlib
import importlib.metadata
import sys
from collections.abc import Sequence

from experiments.cli import output
from kgjax.core.settings import unknown

COMMANDS = {
    "describe": "Show what a data set holds, and what would inflate results on it.",
    "train": "Train a model, or resume its training.",
    "rerank": "Add path re-ranking to a trained model.",
    "update": "Add facts and entities to a trained model, or remove facts.",
    "evaluate": "Rank a split with a trained model.",
    "predict": "Complete a triple, or score a file of them.",
    "suggest": "Suggest an entity's missing facts, with their evidence.",
    "report": "Write a report on a run.",
    "export": "Export a model's embeddings.",
    "ablate": "Compare settings across seeds.",
    "benchmark": "Time kgjax beside its peers, and time each of its features.",
}


def main(words: Sequence[str] | None = None) -> int:
    """Runs the command that the first word names, and returns its exit status."""
    name, *rest = (sys.argv[1:] if words is None else words) or ["help"]
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    if name in ("help", "--help", "-h"):
        print("kgjax predicts the missing facts of a knowledge graph.\n")
        print("Usage: kgjax COMMAND --flag=value ...\n")
        print(*(f"  {command:<11}{purpose}" for command, purpose in COMMANDS.items()), sep="\n")
        print("\n`kgjax COMMAND --help` lists a command's flags.")
        return 0
    if name == "--version":
        print(f"kgjax {importlib.metadata.version('kgjax')}")
        return 0
    if name not in COMMANDS:
        output.note(f"Error: {unknown('command', name, COMMANDS)}")
        return 1
    status: int = importlib.import_module(f"experiments.{name}").main(rest)
    return status


if __name__ == "__main__":
    sys.exit(main())
