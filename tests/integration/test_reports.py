import re

import pytest
from junitparser import JUnitXml
from markdown_it import MarkdownIt

from support import FAULTS, Project

NASTY = (
    "<script>alert(1)</script><img src=x>[a](http://localhost/)|`*_%0A\x1b[31m\x07]]>\n::error::forged\n##[error]forged"
)
FAULTY = {"command": ["python", str(FAULTS / "default_device.py")], "masks": ["0", "5"]}
FINE = {"command": ["true"], "masks": ["0"]}


@pytest.fixture(scope="module")
def nasty(tmp_path_factory):
    """A run on GitHub's runner whose test names, output and facts are all trying to be markup."""
    project = Project(tmp_path_factory.mktemp("nasty"))
    project.write("pytest.ini", "[pytest]\ndisable_test_id_escaping_and_forfeit_all_rights_to_community_support = true")
    code = f"""
        import os, kit, pytest
        @pytest.mark.parametrize("name", [{NASTY!r}], ids=[{NASTY!r}])
        def test_it(name, record_property):
            record_property(name, name), kit.render(0), os.write(1, b"broken \\xff\\xfe \\0")
        def test_fails(): os.write(1, b"broken \\xff\\xfe \\0"); raise ValueError({NASTY!r} + "\\udcff")
    """
    project.tests(code, masks=["0", "5,4"], axes={"A": [NASTY]})
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(project.folder / "summary.md")}
    return project.run(env=github)


class TestTextStaysText:
    pytestmark = pytest.mark.xdist_group("nasty")

    def test_json(self, nasty):
        assert nasty.report["findings"][0]["tests"] == [f"test_it.py::test_it[{NASTY}]"]

    def test_terminal(self, nasty):
        commands = [line for line in nasty.out.splitlines() if line.lstrip().startswith("::")]
        assert [
            re.match(r"::error title=[^:,]*(,file=test_it.py,line=[56])?::", line) is not None for line in commands
        ] == [True, True]
        assert not re.search(r"##\[|[\x00-\x08\x1b]", nasty.out)
        assert "%250A" in commands[0]

    def test_junit(self, nasty):
        [suite] = JUnitXml.fromfile(str(nasty.folder / "junit.xml"))
        assert suite.tests == 4
        assert suite.failures == 4
        assert "<script>alert(1)</script>" in next(iter(suite)).result[0].text

    def test_markdown(self, nasty):
        text = (nasty.folder / "report.md").read_text()
        html = MarkdownIt().enable("table").render(text)
        assert re.findall("<script|<img|<a ", html) == []
        assert "&lt;script&gt;alert(1)" in html
        assert html.count("<tr>") == 3
        assert text == (nasty.folder.parent / "summary.md").read_text()

    def test_the_page(self, nasty, browser):
        browser.get((nasty.folder / "report.html").as_uri())
        browser.find_element("css selector", "a[href^='#log-']").click()

        def shown(query):
            return [each for each in browser.find_elements("css selector", query) if each.is_displayed()]

        assert len(browser.find_elements("css selector", "script, img, link")) == 1
        assert shown("h2")[0].text == "Findings"
        assert len(browser.find_elements("css selector", "svg path")) == 24
        assert len(shown("td.silent")) == 1
        assert "<script>alert(1)</script>" in shown("article")[0].text
        assert ["broken \ufffd\ufffd" in log.text for log in shown(".log")] == [True]
        assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
        dead = "return [...document.links].filter(a => a.hash && !document.getElementById(a.hash.slice(1))).length"
        assert browser.execute_script(dead) == 0


def test_every_report_is_rebuilt_from_the_journal(project):
    project.matrix(s=FAULTY)
    folder = project.run().folder
    reports = {path: path.read_bytes() for path in folder.glob("*.*") if path.suffix != ".jsonl"}
    for path in reports:
        path.unlink()
    assert project.call("report", folder).code == 1
    assert {path: path.read_bytes() for path in reports} == reports
    assert len(reports) == 4


def test_junit_is_green_exactly_when_the_exit_code_is(project):
    project.matrix(
        s=FAULTY | {"known": [{"kind": "graphics-on-hidden-gpu", "reason": "later"}]}, idle=FINE | {"needs": ["cuda"]}
    )
    for arguments, code in ((["--suite", "s"], 0), ([], 3)):
        done = project.run(*arguments)
        problems = sum(suite.failures + suite.errors for suite in JUnitXml.fromfile(str(done.folder / "junit.xml")))
        assert done.code == code
        assert bool(problems) == bool(code)
        assert done.finding["known"] is True


@pytest.mark.parametrize("program", ["draw.py", "../shared/draw.py"])
def test_an_annotation_names_its_file_from_the_workspace_even_in_another_job(tmp_path, program):
    project = Project(tmp_path / "viewer")
    file = project.write(program, (FAULTS / "kit.py").read_text() + "\nrender(0)\n")
    project.matrix("simulated:pair", s={"command": ["python", str(file.resolve())], "masks": ["0"], "follow_ups": 0})
    assert project.run(env={"GITHUB_WORKSPACE": str(tmp_path)}).code == 1
    done = project.call("report", "gpu-matrix-report", env={"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": "/another"})
    assert f",file={file.resolve().relative_to(tmp_path)},line=" in done.out


def test_github_gets_no_more_than_its_limits_allow(project):
    project.matrix(
        **{f"s{n}": {"command": ["sh", "-c", "echo " + "%" * 5000 + "; false"], "masks": ["0", "1"]} for n in range(12)}
    )
    summary = project.write("summary.md", "x" * ((1 << 20) - 3000))
    done = project.run(env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)})
    errors = [line for line in done.out.splitlines() if line.startswith("::error")]
    assert len(errors) == 10
    assert "3 more" in errors[-1]
    assert "Cut short" in summary.read_text()
    assert summary.stat().st_size <= 1 << 20


class TestShards:
    def shards(self, project, count, *arguments):
        for index in range(1, count + 1):
            project.run("--shard", f"{index}/{count}", "--out", f"parts/{index}", *arguments)

    @pytest.mark.exhaustive
    def test_merged_shards_give_the_findings_of_one_run_and_a_missing_or_repeated_one_is_noticed(self, project):
        project.matrix(a=FAULTY, b=FINE, c=FINE | {"command": ["false"]})
        whole = project.run().report
        assert project.run("--shard", "4/4").code == 0
        self.shards(project, 4)
        merged = project.call("merge", "parts", "--out", "all")
        assert merged.code == 1
        assert merged.report["complete"] is True
        assert merged.report["findings"] == whole["findings"]
        assert all((merged.folder / cell["log"]).exists() for cell in merged.report["cells"])
        assert project.call("report", "all").code == 1

        missing = project.call("merge", "parts/2", "parts/4", "--out", "all")
        assert missing.code == 3
        assert missing.report["complete"] is False
        assert "shard 3/4 is missing" in missing.out
        assert "shard 2/4 is repeated" in project.call("merge", "parts", "parts/2", "--out", "all").out
        assert project.call("merge", "parts/1", "--out", "parts/1").code == 2

    @pytest.mark.exhaustive
    def test_unlike_hosts_are_judged_apart(self, project):
        project.program(
            "import kit; print(f'count={kit.nvml_count()}', file=open(os.environ['GPU_MATRIX_FACTS'], 'a'))",
            masks=["0"],
            same=["count"],
        )
        project.run_on("pair", "--out", "a")
        project.run_on("b300x8", "--out", "b")
        merged = project.call("merge", "a", "b", "--out", "all")
        assert merged.code == 0
        assert [cell["id"] for cell in merged.report["cells"]] == ["host1.s.index-0", "host2.s.index-0"]


def test_a_baseline_marks_findings_and_shows_what_changed_on_the_host(project):
    project.write("p.yaml", "gpus: 8\ndriver: 570.1")
    project.matrix("simulated:p.yaml", stays=FAULTY, mended=FAULTY, breaks=FINE, unrun=FAULTY)
    project.run("--history", "last.json")
    project.write("p.yaml", "gpus: 8\ndriver: 580.2")
    project.matrix("simulated:p.yaml", stays=FAULTY, mended=FAULTY | {"command": ["true"]}, breaks=FAULTY)
    report = project.run("--baseline", "last.json").report
    assert {each["suite"]: each["change"] for each in report["findings"]} == {"stays": "unchanged", "breaks": "new"}
    assert [each["suite"] for each in report["fixed"]] == ["mended"]
    assert [each["suite"] for each in report["not_checked"]] == ["unrun"]
    assert report["host_changes"] == ["the driver changed from 570.1 to 580.2"]


def test_the_page_is_the_same_with_a_new_a_filled_or_an_unusable_cache(project):
    project.matrix(s=FINE)
    project.run()
    page = project.folder / "gpu-matrix-report" / "report.html"
    expected = page.read_text()
    for cache in ("cache", "cache", "matrix.yaml/cache"):
        page.unlink()
        done = project.call("report", "gpu-matrix-report", env={"GPU_MATRIX_CACHE": str(project.folder / cache)})
        assert done.code == 0
        assert page.read_text() == expected
