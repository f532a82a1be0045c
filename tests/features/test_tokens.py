import pytest

from kgjax.data.dataset import Dataset, no_triples
from kgjax.features.tokens import entity_names, tokenize


def words_of(*texts):
    owners, words, vocabulary = tokenize(texts)
    return [vocabulary.take(words[owners == i]).to_pylist() for i in range(len(texts))]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('  "New York", (U.S.)! ', ["new", "york", "u", "s"]),
        ("Barack_Obama’s 2nd\tterm", ["barack", "obama", "s", "2nd", "term"]),
        ("दिल्ली, भारत की राजधानी।", ["दिल्ली", "भारत", "की", "राजधानी"]),
        ("«Москва» — СТОЛИЦА", ["москва", "столица"]),
        ("القاهرة، مصر", ["القاهرة", "مصر"]),
        ("서울\u3000대한민국", ["서울", "대한민국"]),
        ("", []),
        ("?!", []),
    ],
)
def test_words(text, words):
    assert words_of("before", text, "after") == [["before"], words, ["after"]]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Straße", "STRASSE"),
        ("Οδός", "ΟΔΌΣ"),
        ("İzmir", "izmir"),
        ("Córdoba", "Co\u0301rdoba"),
        ("New\u00a0York", "new-york"),
        ("hy\u00adphen", "hyphen"),
    ],
)
def test_spellings_of_one_word_share_ids(first, second):
    owners, words, _ = tokenize([first, second])
    assert words[owners == 0].tolist() == words[owners == 1].tolist() != []


def test_no_texts():
    assert len(tokenize([]).words) == 0


@pytest.mark.parametrize(
    ("label", "given", "name"),
    [
        ("Paris_France", "Paris", "Paris"),
        ("Barack_Obama", "", "Barack_Obama"),
        ("Boeing 747", "", "Boeing 747"),
        ("भारत", "", "भारत"),
        ("http://example.org/resource/S%C3%A3o_Paulo", "", "São_Paulo"),
        ("http://example.org/entity/Q76", "", ""),
        ("00001740", "", ""),
        ("/m/0_kq", "", ""),
        ("a", "", ""),
    ],
)
def test_readable_labels_stand_in_for_names(label, given, name):
    data = Dataset("one", [label], [], *[no_triples()] * 3, [given], [""], [])
    assert entity_names(data.graph) == [name]
