import pytest

from scrapy_archival.recent import Recent


@pytest.mark.parametrize(("size", "kept"), [(0, []), (3, [6, 7, 8, 9]), (10, list(range(10)))])
def test_the_last_values_are_kept_and_at_most_twice_as_many(size, kept):
    def is_kept(key):
        recent = Recent(size)
        for number in range(10):
            recent[number] = "value"
        return recent.get(key)

    assert list(filter(is_kept, range(10))) == kept
