"""Tables of text and attributes beside the triples."""

import pytest

from kgjax.data.load import load_dataset
from tests.data.support import attributes, load, said, write


@pytest.mark.parametrize(
    "table",
    [
        "entity,attribute,value / a,age,3 / a,code,NA / b,code,FR / z,age,5 / b,age,NA",
        "z\tage\t5 / a\tage\t3 / a\tcode\tNA / b\tcode\tFR",
        "value;property;id / 3;age;a / NA;code;a / FR;code;b / 5;age;z",
        'a,age,3^^xsd:int / a,code,NA / b,code,"""FR""^^<u:text>" / z,age,5',
        "tree,age,code / a,3,NA / b,,FR / z,5,",
    ],
)
def test_a_file_of_attributes(tmp_path, table):
    write(tmp_path, "a,r,b", "train.csv")
    path = write(tmp_path, table, "attributes.csv")
    for data in (load_dataset(tmp_path, holdout=0), load(tmp_path, "a,r,b", attributes=path)):
        assert attributes(data) == ["a age 3", "a code NA", "b code FR"]
        assert "1 attribute value of entities that are in no triple" in said(data)


@pytest.mark.parametrize(
    "table",
    [
        "node_index,node_id,node_name,age / 1,2,ash,3 / 2,70,elm,4",
        "node_index,node_id,node_name,age / 0,1,ash,3 / 1,2,elm,4",
        ",tree,name,age / 0,1,ash,3 / 1,2,elm,4",
        ",tree,name,age / 1,2,ash,3 / 2,70,elm,4",
    ],
)
def test_the_key_of_a_side_table_is_the_column_that_holds_the_labels(tmp_path, table):
    path = write(tmp_path, table, "nodes.csv")
    data = load(tmp_path, "1,r,2", entities=path, attributes=path)
    assert data.entity_names == ["ash", "elm"]
    assert {"1 age 3", "2 age 4"} <= set(attributes(data))
