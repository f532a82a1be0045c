import weakref

from kgjax.core.memo import once_each


class Thing:
    pass


def test_a_result_is_kept_for_as_long_as_its_argument_lives():
    made = once_each(lambda _: Thing())
    first, second = Thing(), Thing()
    result = weakref.ref(made(first))
    assert made(first) is result() is not made(second)
    del first
    assert result() is None
