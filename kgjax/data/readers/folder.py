"""Which file of a folder is which split or side table of a data set."""

import glob
import re
import shlex
import statistics
from pathlib import Path

from kgjax.data.names import stem_and_extension
from kgjax.data.table import excerpt
from kgjax.errors import KgjaxError

_SPLIT_NAMES = {
    "train": ("train", "training"),
    "valid": ("valid", "dev", "validation", "val"),
    "test": ("test", "testing"),
}
# The standard name that each file name, or key of a mapping, stands for.
STANDARD_NAMES = {
    **{name: split for split, names in _SPLIT_NAMES.items() for name in names},
    **{f"{n}_negatives": f"{s}_negatives" for s in ("valid", "test") for n in _SPLIT_NAMES[s]},
    "entities": "entities",
    "relations": "relations",
    "attributes": "attributes",
}
_OPENKE_NAMES = {f"{split}2id": split for split in _SPLIT_NAMES}
_USUAL_EXTENSIONS = (".tsv", ".txt", ".csv", ".parquet", ".nt", ".ttl")
# Scripts, logs and other tools' indexes often share a split's name.
_NEVER = re.compile(r"\.(py|sh|ipynb|md|log|flags|dict|ids|del|np[yz]|pkl|pickle|pt|bak)|.*~")


def find_files(folder: Path, notes: list[str]) -> dict[str, Path]:
    """The splits and side tables that the folder has, by standard name."""
    try:
        paths = sorted(p for p in folder.iterdir() if not p.name.startswith(".") and not p.is_dir())
    except OSError as error:
        raise KgjaxError(f"Cannot read {folder}: {error.strerror}.") from None
    names = {path: stem_and_extension(path) for path in paths}
    names = {path: name for path, name in names.items() if not _NEVER.fullmatch(name[1])}
    if "train" not in [stem.lower() for stem, _ in names.values()]:  # LibKGE's own files.
        libkge = (path for path in paths if re.fullmatch(r"(train|valid|test)\.del.*", path.name))
        names |= {path: stem_and_extension(path) for path in libkge}
    known = STANDARD_NAMES
    stems = [stem.lower() for stem, _ in names.values()]
    if "train2id" in stems:
        known = {
            name: content for name, content in STANDARD_NAMES.items() if content not in _SPLIT_NAMES
        }
        known |= _OPENKE_NAMES
    else:
        known = known | _affixed(stems)

    files = {}
    for content in dict.fromkeys(known.values()):
        found = [path for path, (stem, _) in names.items() if known.get(stem.lower()) == content]
        found = [path for path in found if names[path][1] in _USUAL_EXTENSIONS] or found
        if len(found) > 1:
            raise KgjaxError(
                f"{folder} has more than one {content} file: {excerpt(x.name for x in found)}. "
                "Keep one, and move the others out."
            )
        if found:
            files[content] = found[0]
    if "train" not in files:
        raise _no_train_file(folder, paths)
    # Where a split is missing, any other table may have been meant for it.
    lacking = not files.keys() >= _SPLIT_NAMES.keys()
    unread = [
        path.name
        for path, (stem, extension) in names.items()
        if path not in files.values()
        and (
            any(
                STANDARD_NAMES.get(word) in _SPLIT_NAMES
                for word in re.findall("[a-z]+", stem.lower())
            )
            or (lacking and extension == names[files["train"]][1] and not stem.endswith("2id"))
        )
    ]
    if unread:
        notes.append(f"Not read in {folder}: {excerpt(unread)}.")
    return files


def _no_train_file(folder: Path, files: list[Path]) -> KgjaxError:
    if any(folder.glob("raw/edge.csv*")) or any(folder.glob("raw/relations/*/edge.csv*")):
        return KgjaxError(
            f"{folder} is in the layout of the Open Graph Benchmark (OGB), which keeps ends and "
            "relations in separate files. Unpack edge.csv and edge_reltype.csv, join them with "
            "`paste -d, edge.csv edge_reltype.csv > facts.csv`, and pass that file with "
            "--columns=1,3,2."
        )
    inner = sorted(f"{x.name}/" for x in folder.iterdir() if x.is_dir() and x.name[0] != ".")
    holds = excerpt([*(path.name for path in files), *inner]) or "no files"
    remedy = "Name the splits train, valid and test, or pass one file to have it split."
    if len(files) > 1:
        suffix = statistics.mode(path.suffix for path in files)
        pattern = shlex.quote(f"{glob.escape(str(folder))}/*{suffix}")
        remedy += f" If the files make one graph, pass --dataset={pattern}."
    return KgjaxError(f"{folder} has no train file, such as train.tsv; it holds {holds}. {remedy}")


def _affixed(stems: list[str]) -> dict[str, str]:
    """The standard names in the style of a lone `kg_train` or `train_triples`."""
    found = [re.fullmatch(r"(.*[^a-z]|)train(?:ing)?([^a-z].*|)", stem) for stem in stems]
    styles = {match.groups() for match in found if match}
    if len(styles) != 1:
        return {}
    before, after = styles.pop()
    return {before + name + after: content for name, content in STANDARD_NAMES.items()}
