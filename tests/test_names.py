import pytest

from evalcli.names import spelt_alike


@pytest.mark.parametrize(
    "names",
    [["DOG", "Dog", "dog"], ["B", "B."], ["**yes**", "yes"], ["hot dog", "hot-dog", "hot_dog", "hotdog"]],
)
def test_spellings_of_one_name(names):
    assert spelt_alike(["cat", *names[::-1], *names]) == [names]


@pytest.mark.parametrize(
    "names",
    [["A", "a"], ["-1", "1"], ["1-2", "12"], ["A+", "A-"], ["C", "C++"], ["PRP", "PRP$"], [".", "''"]],
)
def test_names_of_different_classes(names):
    assert spelt_alike(names) == []
