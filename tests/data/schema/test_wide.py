"""Tables with a row for each entity."""

import pytest

from kgjax.data.load import load_dataset
from kgjax.errors import KgjaxError
from tests.data.support import facts, load, types, write


def test_a_wide_table(tmp_path):
    text = (
        "Staff / EmployeeId,Name,OfficeId,ReportsTo,Country,Age,Hired,Remote / "
        "1,Ann,1,NULL,NA,40,2020-01-02,yes / 2,Bob,1.0,1.0,,NULL,2021-03-04,no"
    )
    data = load(tmp_path, text, unpivot="employeeid")
    assert data.entity_names == ["", "Ann", "Bob", ""]
    assert facts(data) == [
        "employee:1 Country NA",
        "employee:1 OfficeId office:1",
        "employee:2 OfficeId office:1",
        "employee:2 ReportsTo employee:1",
    ]
    assert data.attributes == ["Age", "Hired", "Remote"]
    assert data.attribute_kinds == ["number", "date", "text"]
    assert data.types == ["country", "employee", "office"]
    assert "a tree" in types(load(tmp_path, "id,type,near / a,tree,b", unpivot="id"))
    offices = write(tmp_path, "id,City / 1,Lyon", "office.csv")
    staff = write(tmp_path, text.removeprefix("Staff / "))
    assert "office:1 City Lyon" in facts(load_dataset([staff, offices], unpivot=1, holdout=0))
    with pytest.raises(KgjaxError, match=r"no column 'id'.*'EmployeeId'.*--unpivot"):
        load_dataset(staff, unpivot="id")


def test_the_gaps_of_a_wide_table_are_no_entities(tmp_path):
    text = "film,by,land / Alien,Scott,N/A / Heat,NA,NA / Dune,NaN,FR"
    expected = ["Alien by Scott", "Dune land FR", "Heat land NA"]
    assert facts(load(tmp_path, text, unpivot="film")) == expected
