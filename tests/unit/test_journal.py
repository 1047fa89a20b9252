import contextlib
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpu_matrix.errors import UsageError
from gpu_matrix.journal.records import FORMAT, End
from gpu_matrix.journal.results import StoredUse as Use
from gpu_matrix.journal.store import FILE_NAME, encode, read_journal
from gpu_matrix.judge.report import build_report
from gpu_matrix.report import json_report, junit, markdown, page
from models import make_host, play
from support import ROOT

HOST = make_host(2)
RUN = play(HOST, lambda cell: {"uses": (Use("egl", 1, HOST.egl[0].uuid, test="t"),), "tests": {"t": "passed"}})
LINES = [encode(record) for record in (RUN.header, *RUN.cells.values(), *RUN.finished.values(), End())]
WHOLE = b"".join(LINES)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("journal")

    def read(raw):
        (folder / FILE_NAME).write_bytes(raw)
        return read_journal(folder)[0]

    return read


def test_a_run_reads_back_as_it_was_written(read):
    assert read(WHOLE).runs == [RUN]


@given(st.integers(len(LINES[0]), len(WHOLE) - 1))
def test_a_journal_cut_anywhere_keeps_every_whole_result_and_is_incomplete(read, length):
    history = read(WHOLE[:length])
    assert len(history.runs[0].finished) == WHOLE[:length].rpartition(b"\n")[0].count(b'{"result"')
    assert not build_report(history).complete


@given(
    st.integers(0, len(WHOLE)),
    st.integers(0, 30),
    st.binary(max_size=4) | st.sampled_from([b"null", b"0", b"[]", b'""']),
)
def test_damage_anywhere_gives_a_report_or_a_usage_error(read, tmp_path_factory, position, lost, junk):
    with contextlib.suppress(UsageError):
        report = build_report(read(WHOLE[:position] + junk + WHOLE[position + lost :]))
        assert json.loads("".join(json_report.render(report)))["format"] == 1
        assert all("".join(each) for each in (junit.render(report), markdown.render(report), page.render(report, ROOT)))


def test_a_damaged_line_is_never_a_pass(read):
    report = build_report(read(b"".join([*LINES[:-2], b"{oops\n", *LINES[-2:]])))
    assert report.complete is False
    assert "damaged" in report.run_problems[0]


def test_a_cell_id_cannot_name_another_file(read):
    assert "../../x" not in read(WHOLE.replace(b'"s.control"', b'"../../x"')).runs[0].cells


def test_a_later_format_is_refused_by_name(read):
    with pytest.raises(UsageError, match="format 4"):
        read(WHOLE.replace(b'"format":3', b'"format":4'))


@pytest.mark.parametrize("journal_format", range(1, FORMAT + 1))
def test_files_stored_with_each_format_still_open(project, journal_format):
    """tests/stored/ is never regenerated. A later format adds a folder beside it."""
    stored = ROOT / "tests" / "stored" / str(journal_format)
    shutil.copytree(stored, project.folder, dirs_exist_ok=True)
    before = json.loads((stored / "report.json").read_text())
    done = project.call("report", "run", "--baseline", "report.json")
    after = json.loads((project.folder / "run" / "report.json").read_text())

    def findings(report):
        keys = ["kind", "suite", "tests", "cells", "rule", "axis", "known"]
        if journal_format == 3:  # its report names no rule, though its evidence fits one
            keys.remove("rule")
        return [[each[key] for key in keys] for each in report["findings"]]

    assert done.code == 1
    assert after["complete"] is True
    assert findings(after) == findings(before)
    for command in (["merge", "run", "--out", "merged"], ["report", "merged"]):
        assert project.call(*command).code == 1
        assert findings(json.loads((project.folder / "merged" / "report.json").read_text())) == findings(before)
    assert {each["change"] for each in after["findings"]} == {"unchanged"}
    added_for_a_mark = {cell["id"] for cell in before["cells"] if "marked" in str(cell["why"])}
    planned = [cell["id"] for cell in before["cells"] if cell["id"] not in added_for_a_mark]
    assert [cell["id"] for cell in project.json("plan")["cells"]] == planned
