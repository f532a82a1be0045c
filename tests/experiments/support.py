"""A tiny data set on disk, and settings under which the commands share compiled programs."""

from kgjax.runs.flagfile import spelled
from tests.support import PLAIN, graph, settings

_READ = settings().reads() - {"network_optimizer", "network_learning_rate"}
# The plain settings, but for those that would be refused for having no effect.
USED = {name: value for name, value in PLAIN.items() if name in _READ}
FLAGS = [f"--{name}={spelled(value)}" for name, value in USED.items()]


def write_graph(folder, splits=None):
    """Writes `graph()`; `splits` maps each file's name to the split that it gets."""
    data = graph()
    folder.mkdir()
    for name, split in (splits or {x: x for x in ("train", "valid", "test")}).items():
        rows = (
            f"{data.entities[head]}\t{data.relations[relation]}\t{data.entities[tail]}\n"
            for head, relation, tail in data.split(split)
        )
        (folder / f"{name}.tsv").write_text("".join(rows))
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
