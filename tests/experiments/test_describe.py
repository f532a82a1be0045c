import csv
import io
import json

from experiments.describe import main


def test_every_format_gives_the_counts_and_keeps_labels_as_text(tmp_path, capsys):
    path = tmp_path / "facts.tsv"
    path.write_text("=1+1\tlikes\t[red]b\n[red]b\tlikes\tc\x1b[2J\n")
    printed = {}
    for format in ("table", "json", "csv"):
        assert main([f"--dataset={path}", f"--format={format}"]) == 0
        printed[format] = capsys.readouterr().out
        assert "\x1b" not in printed[format]
    assert "3 entities, 1 relation, 2 triples" in printed["table"]
    assert "cannot be split" in printed["table"]
    assert "head    relation  tail" in printed["table"]
    assert "=1+1    likes     [red]b" in printed["table"]
    document = json.loads(printed["json"])
    assert [document[name] for name in ("entities", "relations", "triples")] == [3, 1, 2]
    assert document["first_triples"][1][2] == "c\x1b[2J"
    rows = list(csv.reader(io.StringIO(printed["csv"])))
    assert ["entities", "", "3"] in rows and ["first_triples", "1.1", "'=1+1"] in rows
