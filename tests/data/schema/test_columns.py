"""Edge lists, which have no column for the relation."""

import re

import numpy as np
import pytest

from kgjax.data.load import load_dataset
from kgjax.errors import KgjaxError
from tests.data.support import facts, load, write

EDGES = [("ash", "moth"), ("elm", "wren"), ("ash", "wren"), ("oak", "wasp")]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{} {}"),
        ("source,destination", "{},{}"),
        ("To;From", "{1};{0}"),
        ("drug\tdisease", "{}\t{}"),
        ("# A graph / # FromNodeId\tToNodeId", "{}\t{}"),
        ("Source,Target,Weight", "{},{},{n}"),
        ("Source,Target,Type", "{},{},Directed"),
        ("Source,Target,Type,Id,Label,Weight", "{},{},Directed,{n},,1"),
        ("source,target,directed", "{},{},true"),
        ("source,target,year", "{},{},199{n}"),
        ("source,target,times", "{},{},{n}"),
        ("head,tail,label", "{},{},1"),
        ("tree,insect,count", "{},{},{n}"),
        (",tree,insect", "{n},{},{}"),
        ("", "{},{},{n}"),
        ("", "{},{},0.{n}"),
        ("", "{},{},2020-01-0{n}"),
        ("", "{},{},Undirected"),
        ("", "{},199{n},{}"),
    ],
)
def test_an_edge_list_is_read_as_the_message_offers(tmp_path, header, row):
    text = " / ".join([header, *(row.format(*edge, n=n) for n, edge in enumerate(EDGES, 1))])
    with pytest.raises(KgjaxError, match="--edge_relation=NAME") as refusal:
        load(tmp_path, text)
    assert "such as --columns" not in str(refusal.value)
    assert facts(load(tmp_path, text, edge_relation="r")) == sorted(f"{a} r {b}" for a, b in EDGES)


def test_an_edge_list_with_names_beside_its_ids(tmp_path):
    text = "tree,treeLabel,insect,insectLabel / http://x/1,oak,http://x/2,moth"
    assert load(tmp_path, text, edge_relation="r").entity_names == ["oak", "moth"]
    with pytest.raises(KgjaxError, match="--columns=HEAD,TAIL"):
        load(tmp_path, "a,b,c", edge_relation="r")
    assert facts(load(tmp_path, "a,b,c", edge_relation="r", columns="3,1")) == ["c r a"]
    assert facts(load_dataset(np.array([[5, 6]]), edge_relation="r", holdout=0)) == ["5 r 6"]


def test_several_files_make_one_graph(tmp_path):
    paths = [
        write(tmp_path, "drug_id,gene_id / 1,1", "binds.csv"),
        write(tmp_path, "gene1,gene2 / 1,2", "regulates.csv"),
        write(tmp_path, "head,relation,tail / a,r,b", "more.csv"),
    ]
    expected = ["a r b", "drug:1 binds gene:1", "gene:1 regulates gene:2"]
    with pytest.raises(KgjaxError, match="--dataset='") as refusal:
        load_dataset(tmp_path)
    offered = re.search("--dataset='(.*)'", str(refusal.value))[1]
    for source in (paths, ",".join(map(str, paths)), offered, {"train": paths}):
        assert facts(load_dataset(source, holdout=0)) == expected
    paths.append(write(tmp_path, "source,target,weight / b,a,2", "likes.csv"))
    with pytest.raises(KgjaxError, match=r"--edge_relation=\{file\}"):
        load_dataset(paths)
    assert {*facts(load_dataset(paths, edge_relation="{file}", holdout=0))} == {
        *expected,
        "b likes a",
    }
    with pytest.raises(KgjaxError, match=r"no file .*\*\.nt"):
        load_dataset(tmp_path / "*.nt")
