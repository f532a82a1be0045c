import pytest

from kgjax.core import code

SOURCE = """
import kgjax

GAIN = 2.0
SHIFTS = {'small': [5, abs]}

def squash(x):
    return GAIN * x + SHIFTS['small'][0]

class Mine(kgjax.Decoder):
    code_test_scale: float = kgjax.setting(1.0, "Help.")
    entity_bias = False
    _power = 3

    def query(self, entities, relations, context):
        inner = lambda x: x + 1
        if context:
            return squash(inner(entities)) * self.config.margin
        return entities + relations
"""


def load(source):
    namespace = {"__name__": "parts"}
    exec(source, namespace)
    return namespace["Mine"]


@pytest.mark.parametrize(
    "old, new",
    [
        ("entities + relations", "entities - relations"),
        ("entities + relations", "relations + relations"),
        ("GAIN = 2.0", "GAIN = 3.0"),
        ("GAIN * x", "GAIN / x"),
        ("x + 1", "x + 2"),
        ("[5, abs]", "[6, abs]"),
        ("[5, abs]", "[5, round]"),
        ("_power = 3", "_power = 4"),
        ("if context", "if not context"),
        ("entity_bias = False", "entity_bias = True"),
        ("kgjax.Decoder", "kgjax.DECODERS['transe']"),
    ],
)
def test_a_change_to_a_part_or_to_what_it_calls_is_noticed(old, new):
    digests = (code.digest(load(x)) for x in (SOURCE, SOURCE.replace(old, new)))
    assert code.has_changed(*digests)


@pytest.mark.parametrize(
    "old, new",
    [
        ("    def query", "    # A comment.\n\n    def query"),
        ("        inner =", '        """A docstring."""\n        inner ='),
        ("entities + relations", "(\n entities\n + relations\n)"),
        ('1.0, "Help."', '2.0, "Other help."'),
        ("class Mine", "def unused(): ...\n\nclass Other(kgjax.Encoder): ...\n\nclass Mine"),
    ],
)
def test_layout_defaults_and_other_code_in_the_file_are_no_change(old, new):
    assert old in SOURCE and code.digest(load(SOURCE)) == code.digest(
        load(SOURCE.replace(old, new))
    )


def test_another_python_is_no_change():
    assert not code.has_changed("cpython-313:00", code.digest(load(SOURCE)))


def test_the_words_include_a_setting_that_is_read_from_the_config():
    assert "margin" in code.words(load(SOURCE)) and "hops" not in code.words(load(SOURCE))
