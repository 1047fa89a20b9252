"""The HTML report's entries and filters, in a real browser."""

from dataclasses import replace

from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from gpu_matrix.journal.history import History
from gpu_matrix.judge.report import build_report
from gpu_matrix.report import page
from models import make_host
from scripted import play_suite

PAIR = make_host(2, egl=[1, 0])


def renders(turn):
    turn.render(0)


def fails(turn):
    raise AssertionError


def renders_only_with_no_mask(turn):
    if turn.mask is None:
        turn.render()


def as_suite(run, name):
    run.header = replace(run.header, suites=(replace(run.header.suites[0], name=name),), runner=name)
    run.cells = {cell_id: replace(cell, suite=name) for cell_id, cell in run.cells.items()}
    return run


def open_page(browser, folder, *runs):
    (folder / "report.html").write_text("".join(page.render(build_report(History(list(runs))), folder)))
    browser.get((folder / "report.html").as_uri())


def shown(browser, query="article h3"):
    script = (
        "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.innerText)"
    )
    return browser.execute_script(script, query)


def filter_by(browser, text="", **choices):
    browser.find_element("name", "text").send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, text)
    for name in ("suite", "kind", "state"):
        Select(browser.find_element("name", name)).select_by_value(choices.get(name, ""))
    return [heading.split()[0] for heading in shown(browser)]


def test_new_causes_come_first_and_each_filter_narrows_them(browser, tmp_path):
    tests = {"old": fails, "shy": renders_only_with_no_mask} | {f"draws{n}": renders for n in range(40)}
    one = play_suite(PAIR, tests, known=[{"test": "old", "reason": "ticket 7"}], follow_ups=0)
    other = play_suite(PAIR, {"paints": renders}, follow_ups=0)
    open_page(browser, tmp_path, as_suite(one, "a"), as_suite(other, "b"))
    graphics, unchecked, known = "graphics-on-hidden-gpu", "a:", "always-fails"

    assert filter_by(browser) == [graphics, unchecked, known]
    assert shown(browser, "summary")[0] == "41 tests"
    assert filter_by(browser, state="new") == [graphics]
    assert filter_by(browser, state="known") == [known]
    assert filter_by(browser, state="unchecked") == [unchecked]
    assert filter_by(browser, suite="b") == [graphics]
    assert filter_by(browser, kind="always-fails") == [known]
    assert filter_by(browser, "TICKET") == [known]
    assert filter_by(browser, "ticket", suite="b") == []
    assert browser.find_element("name", "count").text == "0 of 3 shown"
    assert filter_by(browser, "draws39") == [graphics]
    assert shown(browser, "li") == ["draws39"]


def test_any_of_ten_thousand_tests_can_be_found(browser, tmp_path):
    tests = {f"test_it.py::test_{n}": renders for n in range(10_000)}
    open_page(browser, tmp_path, play_suite(PAIR, tests, masks=["0"], follow_ups=0))
    assert (tmp_path / "report.html").stat().st_size < 1 << 20
    assert len(filter_by(browser, "test_9876")) == 1
    assert shown(browser, "li") == ["test_it.py::test_9876"]
