"""The data sets known by name. `benchmarks.tsv` lists the files to download, with their hashes."""

import csv
import json
import tarfile
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

from kgjax.data.dataset import SPLITS
from kgjax.data.download import OnProgress, Remote, ensure_cached
from kgjax.data.readers.folder import find_files
from kgjax.data.readers.source import FileBytes
from kgjax.data.schema.side_tables import Annotations

_FOLDER = Path(__file__).parent


def builtin_files(name: str, progress: OnProgress | None) -> Mapping[str, object]:
    """The splits and the text of a built-in data set, downloaded if the cache lacks them."""
    if name == "world":
        return find_files(_FOLDER / "world", notes=[])
    remotes = benchmark_remotes(name)
    ensure_cached([remote for group in remotes.values() for remote in group], progress)
    paths = [remote.cached for remote in remotes.pop("triples")]
    files: dict[str, object] = {path.stem: path for path in paths}
    if len(paths) == 1:
        files = {split: _archived(paths[0], f"{split}.txt") for split in SPLITS}
    for subject, group in remotes.items():
        text = _TEXT_READERS[name](*(remote.cached for remote in group))
        text.sources += [f"{remote.cached}: text of {subject}." for remote in group]
        files[subject] = text
    return files


def benchmark_remotes(name: str) -> dict[str, list[Remote]]:
    """A benchmark's files, by what they hold: `triples`, or text of `entities` or `relations`."""
    remotes: dict[str, list[Remote]] = {}
    with (_FOLDER / "benchmarks.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if name in row.pop("benchmarks").split():
                remotes.setdefault(row.pop("holds"), []).append(Remote(**row))
    return remotes


def _archived(archive: Path, name: str) -> FileBytes:
    origin = f"{archive}/{name}"
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            return FileBytes(origin, zipped.read(f"{archive.stem}/{name}"))
    with tarfile.open(archive) as tar:
        member = tar.extractfile(name)
        assert member is not None
        return FileBytes(origin, member.read())


def _pairs(path: Path) -> dict[str, str]:
    return dict(line.split("\t", 1) for line in path.read_text("utf-8").split("\n") if line)


def _json_field(path: Path, field: str) -> dict[str, str]:
    return {key: entry.get(field) or "" for key, entry in json.loads(path.read_bytes()).items()}


def _freebase_text(names: Path, wikidata: Path) -> Annotations:
    return Annotations(_pairs(names), _json_field(wikidata, "description"))


def _wordnet_text(path: Path) -> Annotations:
    entries = {label: text.partition(", ") for label, text in _pairs(path).items()}
    return Annotations(
        {label: lemma for label, (lemma, _, _) in entries.items()},
        {label: gloss for label, (_, _, gloss) in entries.items()},
    )


# Each takes a benchmark's files of text, in the order of `benchmarks.tsv`.
_TEXT_READERS: dict[str, Callable[..., Annotations]] = {
    "fb15k-237": _freebase_text,
    "fb15k": _freebase_text,
    "wn18": _wordnet_text,
    "wn18rr": _wordnet_text,
    "umls": lambda names, descriptions: Annotations(_pairs(names), _pairs(descriptions)),
    "codex-s": lambda relations: Annotations(_json_field(relations, "label")),
}
