"""Entities' types, and ids that are numbered for each type."""

import pytest

from kgjax.data.load import load_dataset
from kgjax.errors import KgjaxError
from tests.data.support import attributes, facts, load, said, types, write


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("head_type,head,relation,tail_type,tail / gene,1,r,drug,1", {}),
        ("Source,Target,Type,Source Type,Target Type / 1,1,r,gene,drug", {}),
        ("src,dst,rel,source_kind,target_kind / 1,1,r,gene,drug", {}),
        ("subject,predicate,object,subject_category,object_category / 1,r,1,gene,drug", {}),
        ("type1,id1,relation,type2,id2 / gene,1,r,drug,1", {"columns": "id1,relation,id2"}),
        ("relation,x_id,x_type,y_id,y_type / r,1,gene,1,drug", {"columns": "2,1,4"}),
        ("src_ntype,src,etype,dst_ntype,dst / gene,1,r,drug,1", {}),
        ("from_label,from_id,type,to_label,to_id / gene,1,r,drug,1", {"columns": "2,3,5"}),
        ("gene,1,r,drug,1", {"columns": "2,3,5"}),
        (":START_ID(gene),:TYPE,:END_ID(drug) / 1,r,1", {}),
        ("gene_id,relation,drug_id / 1,r,1", {}),
        ("geneId,drugId,score / 1,1,5", {"edge_relation": "r"}),
        ("gene,drug / 1,1", {"edge_relation": "r"}),
        ("1,r,1", {"end_types": "gene,drug"}),
    ],
)
def test_ids_that_are_numbered_for_each_type(tmp_path, text, reading):
    data = load(tmp_path, text, **reading)
    assert (facts(data), types(data)) == (["gene:1 r drug:1"], ["drug:1 drug", "gene:1 gene"])
    assert "--end_types=entity,entity" in said(data)
    assert facts(load(tmp_path, text, **reading | {"end_types": "entity,entity"})) == ["1 r 1"]


@pytest.mark.parametrize(
    "header", ["source,target", "user_id,friend_id", "from_user,to_user", "employeeId,managerId"]
)
def test_two_roles_of_one_type_share_their_ids(tmp_path, header):
    assert load(tmp_path, f"{header} / 1,2 / 2,3", edge_relation="r").entities == ["1", "2", "3"]


def test_labels_stay_as_they_are_unless_numbers_clash(tmp_path):
    header = "head,head_type,relation,tail,tail_type / "
    assert facts(load(tmp_path, header + "1,gene,r,2,drug")) == ["1 r 2"]
    assert facts(load(tmp_path, "1,r,1,survey,weak", columns="1,2,3")) == ["1 r 1"]
    assert facts(load(tmp_path, header + "1.0,gene,r,1.0,drug")) == ["gene:1.0 r drug:1.0"]
    assert types(load(tmp_path, header + "1,Gene,r,2,gene / 2,Gene,r,1,GENE")) == [
        "1 Gene",
        "2 Gene",
    ]
    data = load(tmp_path, header + "Paris,city,r,Q1,a / Paris,capital,s,Q1,b")
    assert types(data) == ["Paris capital", "Paris city", "Q1 a", "Q1 b"]
    with pytest.raises(KgjaxError, match="no type for an id such as '1'"):
        load(tmp_path, header + "1,gene,r,1,drug / 1,,r,2,drug")


def test_typed_ids_meet_their_names_and_attributes(tmp_path):
    trees = write(tmp_path, "id:ID(Tree),name,:LABEL / 1,oak,Tree;Plant", "trees.csv")
    moths = write(tmp_path, "id,type,name / 1,Moth,geometer", "moths.csv")
    sizes = write(tmp_path, "id,type,size / 1,Moth,0.02 / 1,Tree,30", "sizes.csv")
    edges = ":START_ID(Tree),:END_ID(Moth),:TYPE / 1,1,FEEDS"
    data = load(tmp_path, edges, entities=[trees, moths], attributes=sizes)
    assert data.entity_names == ["geometer", "oak"]
    assert types(data) == ["Moth:1 Moth", "Tree:1 Plant", "Tree:1 Tree"]
    assert attributes(data) == ["Moth:1 size 0.02", "Tree:1 size 30"]
    assert load_dataset([trees, tmp_path / "facts.csv"], holdout=0).entity_names == ["", "oak"]


def test_nodes_and_relationships_in_one_export(tmp_path):
    text = (
        "_id,_labels,name,age,_start,_end,_type / 0,:Tree:Old,oak,9,,, / 1,:Moth,,,,, / ,,,,0,1,F"
    )
    data = load(tmp_path, text)
    assert (facts(data), data.entity_names) == (["0 F 1"], ["oak", ""])
    assert (types(data), attributes(data)) == (["0 Old", "0 Tree", "1 Moth"], ["0 age 9"])


@pytest.mark.parametrize(
    "table", ["entity,type / a,tree / a,plant", "name,Category,id / Ash,tree|plant,a"]
)
def test_a_type_column(tmp_path, table):
    data = load(tmp_path, "a,r,b", entities=write(tmp_path, table, "nodes.csv"))
    assert types(data) == ["a plant", "a tree"]
    assert "tree" not in data.entity_names
