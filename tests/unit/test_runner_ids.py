"""How the id of a test's later run is matched and split."""

import pytest

from gpu_matrix.others.runners import function_of, import_scope, matcher, paths_above

FIRST = "unit/test_a.py::test_x"
SECOND = f"{FIRST} (run 2)"


@pytest.mark.parametrize("name", [FIRST, "test_x", "test_a.py", "*::test_x", "unit/*_x"])
def test_a_plain_name_stands_for_every_run(name):
    assert matcher(name).search(FIRST)
    assert matcher(name).search(SECOND)
    assert not matcher(name).search("other/test_b.py::test_xy (run 2)")


def test_the_name_of_one_run_stands_for_no_other():
    assert matcher("test_x (run 2)").search(SECOND)
    assert not matcher("test_x (run 2)").search(FIRST)
    assert not matcher("smoke").search("smoke (2)")  # another test of CTest's


def test_a_later_run_is_another_function_in_the_same_file():
    assert function_of(f"{FIRST}[a] (run 2)") == function_of(SECOND) == SECOND
    assert import_scope("unit/lint.py (run 2)") == "import:unit/lint.py"
    assert paths_above(SECOND) == ["unit/test_a.py", "unit"]
