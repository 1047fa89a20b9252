"""The manual's examples, run as they are written."""

import doctest
import re

import pytest

from gpu_matrix.config.matrix import Suite
from gpu_matrix.config.profile import load_profile
from models import read_config
from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "ci/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them of headings: in small letters, without punctuation, and with a hyphen for each space."""
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.exhaustive
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name)
def test_each_command_prints_what_the_page_shows(project, page):
    project.write("tests/test_render.py", blocks(ROOT / "README.md", "python")[0])
    for step in "".join(blocks(page, "console")).split("$ ")[1:]:
        command, _, shown = step.partition("\n")
        done = project.shell("sh", "-c", command)
        assert done.code in (0, 1), done.err
        # "..." stands for text that the page leaves out. All the rest must be printed, and in this order.
        assert doctest.OutputChecker().check_output(shown or "...", done.out, doctest.ELLIPSIS), done.out


@pytest.mark.parametrize(
    "text", [block for page in PAGES for block in blocks(page, "yaml")], ids=lambda text: text[:12]
)
def test_each_yaml_example_is_valid(project, text):
    assert read_config(text).suites if "suites:" in text else load_profile(str(project.write("p.yaml", text))).gpus


def test_every_suite_key_is_in_the_manual():
    assert [key for key in Suite.model_fields if f"`{key}`" not in (ROOT / "docs/reference.md").read_text()] == []


@pytest.mark.parametrize(
    "command", ["run", "plan", "devices", "exec", "watch", "snippet", "report", "accept", "merge", "init"]
)
def test_every_flag_is_in_the_reference(project, command):
    flags = set(re.findall(r"--[a-z][a-z-]+", project.shell("gpu-matrix", command, "--help").out))
    documented = set(re.findall(r"--[a-z][a-z-]+", (ROOT / "docs/reference.md").read_text()))
    assert flags
    assert flags - documented - {"--pdb"} == set()  # --pdb is pytest's, in an example


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
