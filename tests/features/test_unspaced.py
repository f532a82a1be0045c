import numpy as np
import pytest

from kgjax.data.dataset import Dataset, no_triples
from kgjax.features.tokens import tokenize
from kgjax.features.unspaced import as_characters, mostly_unspaced
from kgjax.graph.neighbours import build_memory, coverage
from kgjax.paths import text_links


def described(names, descriptions):
    labels = [str(i) for i in range(len(names))]
    return Dataset("text", labels, ["r"], *[no_triples()] * 3, names, descriptions, [""])


def links(data, kind):
    triples = text_links.link_text(data.graph).triples
    return {(entity, node) for entity, _, node in triples[triples[:, 1] == kind].tolist()}


@pytest.mark.parametrize(
    "written, tokens",
    [
        ("北京2008年, in China", "北 京 2008 年 in china"),
        ("コーヒーの国", "コーヒー の 国"),
        ("เชียงใหม่", "เชี ย ง ให ม่"),
        ("កម្ពុជា", "ក ម្ពុ ជា"),
        ("भारत की", "भारत की"),
    ],
)
def test_a_character_keeps_its_marks_and_spaced_words_stay_whole(written, tokens):
    texts, words, vocabulary = as_characters(tokenize(["first", written, "", "末"]))
    assert vocabulary.take(words[texts == 1]).to_pylist() == tokens.split()
    assert texts[[0, -1]].tolist() == [0, 3]


@pytest.mark.parametrize("matching", ["phrase", "words"])
@pytest.mark.parametrize(
    "description, named, unnamed",
    [
        ("北京是中国的首都", "中国", "国中"),
        ("一种像猫的动物", "猫", "狗"),
        ("苹果iPhone手机", "iPhone", "phone"),
        ("ジャカルタはインドネシアの首都です", "インドネシア", "インド"),
        ("東京は日本の首都", "日本", "京都"),
        ("กรุงเทพเป็นเมืองหลวงของประเทศไทย", "ไทย", "เมอ"),
        ("ວຽງຈັນເປັນນະຄອນຫຼວງຂອງລາວ", "ລາວ", "ຈີນ"),
        ("ភ្នំពេញជារាជធានីនៃកម្ពុជា", "កម្ពុជា", "កម"),
        ("ရန်ကုန်သည်မြန်မာနိုင်ငံ၏မြို့", "မြန်မာ", "ရန"),
        ("서울은 대한민국의 수도이다", "대한민국", "민수"),
        ("दिल्ली भारत की राजधानी है", "भारत", "दिल"),
    ],
)
def test_a_name_is_found_in_any_script(description, named, unnamed, matching):
    data = described(["", named, unnamed], [description, "", ""])
    memory = build_memory(data.graph, source="semantic", size=2, matching=matching)
    assert np.where(memory.kinds > 0, memory.ids, -1).tolist() == [[1, -1], [0, -1], [-1, -1]]
    assert links(data, text_links.MENTIONS) == {(0, 1)}


def test_chinese_descriptions_give_neighbours_and_shared_words():
    data = described(
        ["北京", "中国", "亚洲", "东京", "日本"],
        [
            "北京是中国的首都",
            "中国是亚洲的国家",
            "亚洲是一个大洲",
            "东京是日本的首都",
            "日本是亚洲的国家",
        ],
    )
    assert coverage(data.graph, matching="phrase").semantic_counts.tolist() == [1, 2, 2, 1, 2]
    capital = 5 + text_links.link_text(data.graph).words.index("首都")
    assert {entity for entity, node in links(data, text_links.OPENING_WORD) if node == capital} == {
        0,
        3,
    }


def test_an_unspaced_description_has_an_opening_and_a_limit():
    data = described(
        ["", "中国", "亚洲", "日本"], [f"中国{'的' * 20}亚洲{'的' * 200}日本", "", "", ""]
    )
    assert links(data, text_links.OPENS_WITH) == {(0, 1)}
    assert links(data, text_links.MENTIONS) == {(0, 1), (0, 2)}


def test_a_quoted_name_does_not_make_a_text_unspaced():
    found = mostly_unspaced(["Tokyo (東京) is a city", "東京 (Tokyo) は日本の首都", "", "city"])
    assert found.tolist() == [False, True, False, False]
