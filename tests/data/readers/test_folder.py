"""Folders, those of other tools included."""

import pytest

from kgjax.data.load import load_dataset
from kgjax.errors import KgjaxError
from kgjax.runs.workdir import input_files
from tests.data.support import facts, write


@pytest.mark.parametrize(
    ("names", "row"),
    [
        (("entity_ids.del", "relation_ids.del", "train.del"), "{id}\t{label}"),
        (("entities.dict", "relations.dict", "train.txt"), "{id}\t{label}"),
        (("entities.dict", "relations.dict", "train.tsv"), "{label}\t{id}"),
    ],
)
def test_folders_of_ids(tmp_path, names, row):
    for name, labels in zip(names, (["red oak", "elm", "moth"], ["feeds", "near"]), strict=False):
        write(tmp_path, " / ".join(row.format(id=i, label=x) for i, x in enumerate(labels)), name)
    write(tmp_path, "0\t1\t2 / 1\t0\t2", names[2])
    data = load_dataset(tmp_path, holdout=0)
    assert facts(data) == ["elm feeds moth", "red oak near moth"]
    assert sorted(input_files(data, [])) == sorted(tmp_path.iterdir())
    write(tmp_path, "0\t1\t2 / 1\t0\t3", names[2])
    with pytest.raises(KgjaxError, match=f"line 2.*{names[0]}"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("relation", ["r", "5"])
def test_labels_beside_dictionaries_stay_labels(tmp_path, relation):
    write(tmp_path, "0\t1 / 1\t002", "entities.dict")
    write(tmp_path, f"0\t{relation}", "relations.dict")
    write(tmp_path, f"1\t{relation}\t002", "train.txt")
    assert facts(load_dataset(tmp_path, holdout=0)) == [f"1 {relation} 002"]


def test_folders_that_are_not_read(tmp_path):
    write(tmp_path, "0,1", "raw/edge.csv")
    with pytest.raises(KgjaxError, match=r"OGB.*paste"):
        load_dataset(tmp_path)
    write(tmp_path, "oak 0 / ash 1 / oak 2", "entity2id.txt")
    write(tmp_path, "r 0", "relation2id.txt")
    write(tmp_path, "0 1 0", "train2id.txt")
    with pytest.raises(KgjaxError, match="line 3: the label 'oak' is already on line 1"):
        load_dataset(tmp_path)


def test_every_file_that_is_read_is_a_source(tmp_path):
    files = {
        "source": ["a,r,b", "", "<a> <r> <c> ."],
        "entities": ["id,name / a,Ash", "", "id,w,x,y / b,1,2,3"],
        "attributes": ["id,age / a,3", ""],
    }
    paths = {
        kind: [write(tmp_path, text, f"{kind}{at}") for at, text in enumerate(texts)]
        for kind, texts in files.items()
    }
    assert sorted(input_files(load_dataset(**paths, holdout=0), [])) == sorted(tmp_path.iterdir())
