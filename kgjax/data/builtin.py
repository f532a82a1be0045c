"""The benchmarks known by name: where each comes from, and how to open it."""

import dataclasses
import json
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from kgjax.data.dataset import SPLITS
from kgjax.data.download import OnProgress, Remote, ensure_cached
from kgjax.data.read import FileBytes
from kgjax.data.schema.entity_tables import Naming

_CONVE = ("TimDettmers/ConvE", "f3c0eb286025410fa5b4c04696c918264163d0ca")
_COMPLEX = ("ttrouill/complex", "dc4eb93408d9a5288c986695b58488ac80b1cc17")
_KG_BERT = ("yao8839836/kg-bert", "0b8f625108efcb9b43603b6840f2548ff3d3c973")
_VILLMOW = ("villmow/datasets_knowledge_embedding", "9e392453d6804d1f51c13e5650ae58ed48b638d5")
_CODEX = ("tsafavi/codex", "3132e426c2a6b643b70bad679905a3a6270be440")


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """Its triples, as one archive or a file for each part, and the files of its text."""

    triples: tuple[Remote, ...]
    text: tuple[Remote, ...] = ()
    read_text: Callable[..., Naming] = Naming
    # Which part of the data set the text is for.
    text_part: str = "entities"


def _pairs(path: Path) -> dict[str, str]:
    return dict(line.split("\t", 1) for line in path.read_text("utf-8").split("\n") if line)


def _json_field(path: Path, field: str) -> dict[str, str]:
    return {key: entry.get(field) or "" for key, entry in json.loads(path.read_bytes()).items()}


def _freebase_text(names: Path, wikidata: Path) -> Naming:
    return Naming(_pairs(names), _json_field(wikidata, "description"))


def _wordnet_text(path: Path) -> Naming:
    entries = {label: text.partition(", ") for label, text in _pairs(path).items()}
    return Naming(
        {label: lemma for label, (lemma, _, _) in entries.items()},
        {label: gloss for label, (_, _, gloss) in entries.items()},
    )


def _umls_text(names: Path, descriptions: Path) -> Naming:
    return Naming(_pairs(names), _pairs(descriptions))


def _codex_text(relations: Path) -> Naming:
    return Naming(_json_field(relations, "label"))


_FREEBASE_TEXT = (
    Remote(
        *_KG_BERT,
        "data/FB15K/entity2text.txt",
        "16beedcfad3d32696e8b0b98cfa0f5eeb144f5142225f227a64fd9ce37447da5",
    ),
    Remote(
        *_VILLMOW,
        "FB15k-237/entity2wikidata.json",
        "80e74bb002fb9ca0ecd3d63879a3a51121db855d312a101917a1ffb6aed2fea9",
    ),
)
_WORDNET_TEXT = (
    Remote(
        *_KG_BERT,
        "data/WN18RR/entity2text.txt",
        "8f5c6f11753dafa879917b9bdf73d398ceb3bd4bed8d5553177e1e0f2c37521f",
    ),
)

BENCHMARKS = {
    "fb15k-237": Benchmark(
        (
            Remote(
                *_CONVE,
                "FB15k-237.tar.gz",
                "311df7930f842a02979eaa7a802484a6afe62303c07f915f1e6edbc30cbe05e8",
            ),
        ),
        _FREEBASE_TEXT,
        _freebase_text,
    ),
    "fb15k": Benchmark(
        (
            Remote(*_VILLMOW, "FB15K/train.txt", "git:de7b73e2a375b38236aa02bbcdca4c4b449b6e7d"),
            Remote(
                *_VILLMOW,
                "FB15K/valid.txt",
                "471929cde9cf74b1caa8348c2b601c8010d6b2f2a56bae49b4ebfd14c9bce855",
            ),
            Remote(*_VILLMOW, "FB15K/test.txt", "git:4f8c953905abea1d4d212ebc839dbe6c3c68e0b8"),
        ),
        _FREEBASE_TEXT,
        _freebase_text,
    ),
    "wn18": Benchmark(
        (
            Remote(
                *_COMPLEX,
                "datasets/wn18.zip",
                "28bcdbbdec0dcc9231dd1119c8e33dbd1aca7a78ede4936fb8f9492fd8ccae07",
            ),
        ),
        _WORDNET_TEXT,
        _wordnet_text,
    ),
    "wn18rr": Benchmark(
        (
            Remote(
                *_CONVE,
                "WN18RR.tar.gz",
                "1eb9152f804c140d163462c0d49f65e5a0b30ab5fbb375c5e3353c11a6249060",
            ),
        ),
        _WORDNET_TEXT,
        _wordnet_text,
    ),
    "umls": Benchmark(
        (
            Remote(
                *_CONVE,
                "umls.tar.gz",
                "26223aa91f0ec8db2324e0f489b9a4425e04d1d0df72ce5cfd62af4b91aee6fd",
            ),
        ),
        (
            Remote(
                *_KG_BERT,
                "data/umls/entity2text.txt",
                "c6438aafd894917cefe73ea75fc20743d18f4226ebc85a2f43758ff3f77330b9",
            ),
            Remote(
                *_KG_BERT,
                "data/umls/entity2textlong.txt",
                "cb4eccdebf5bfc73adc2db0fc582d215256aa11d789d3a16a6c0649f338f5fe3",
            ),
        ),
        _umls_text,
    ),
    "nations": Benchmark(
        (
            Remote(
                *_CONVE,
                "nations.tar.gz",
                "feb3e3e027103089934ea7dfb67d2048d8a43e65d6757a86f2e037acb66f640b",
            ),
        )
    ),
    "codex-s": Benchmark(
        (
            Remote(
                *_CODEX,
                "data/triples/codex-s/train.txt",
                "64f93b7f314f3936a6f65739721429db3f6a7c8f5a1e1104ec3bb544f7434f59",
            ),
            Remote(
                *_CODEX,
                "data/triples/codex-s/valid.txt",
                "3831c0e57daef03c3a18cdd1a72e370b496f696c5218883d35c7d2ab8a6a772c",
            ),
            Remote(
                *_CODEX,
                "data/triples/codex-s/test.txt",
                "27127fcb34688c4778e88a39ef3c9b540807da846021e9d9685660ac1838aca1",
            ),
            Remote(
                *_CODEX,
                "data/triples/codex-s/valid_negatives.txt",
                "c1d84860d6ee786419f1f118d0e9479c6614283b3e267afc158734389036901f",
            ),
            Remote(
                *_CODEX,
                "data/triples/codex-s/test_negatives.txt",
                "d3fb32c41f3be26d09484ace571965806f1ade0ca712551b0de684c283cdbb22",
            ),
        ),
        (
            Remote(
                *_CODEX,
                "data/relations/en/relations.json",
                "2b467fab26430a0500e5fe82cdb9b3c4fbcfda01827ff3bfa833dc5470ad92f7",
            ),
        ),
        _codex_text,
        "relations",
    ),
}


def benchmark_files(name: str, progress: OnProgress | None) -> dict[str, object]:
    """The parts of a benchmark, downloaded if the cache lacks them."""
    benchmark = BENCHMARKS[name]
    ensure_cached(benchmark.triples + benchmark.text, progress)
    paths = [remote.cached for remote in benchmark.triples]
    parts: dict[str, object] = {path.stem: path for path in paths}
    if len(paths) == 1:
        parts = {split: _member(paths[0], f"{split}.txt") for split in SPLITS}
    text = benchmark.read_text(*(remote.cached for remote in benchmark.text))
    text.sources += [
        f"{remote.cached}: text of {benchmark.text_part}." for remote in benchmark.text
    ]
    return parts | {benchmark.text_part: text}


def _member(archive: Path, name: str) -> FileBytes:
    origin = f"{archive}/{name}"
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            return FileBytes(origin, zipped.read(f"{archive.stem}/{name}"))
    with tarfile.open(archive) as tar:
        member = tar.extractfile(name)
        assert member is not None
        return FileBytes(origin, member.read())
