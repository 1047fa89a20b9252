"""Markdown, for pull requests and GitHub's step summary."""

import html
import re
from collections.abc import Iterator, Sequence

from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.report import Report, Section
from gpu_matrix.report import text

MOST_ROWS = 100
LONGEST_TEXT = 2000
MOST_NAMES = 10
# Punctuation that is markup, an underscore at a word's edge, and what would make a link of an address.
_MARKUP = re.compile(r"[\\`*\[\]|~$#@!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def _plain(value: object) -> str:
    """Returns text that cannot become markup, a link, a mention or a table's edge."""
    line = html.escape(text.one_line(value)[:LONGEST_TEXT], quote=False)
    return _MARKUP.sub(r"\\\g<0>", line)


def _table(rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    heading, *body = [f"| {' | '.join(map(_plain, row))} |" for row in rows]
    rule = "|" + " --- |" * len(rows[0])
    return "\n".join([heading, rule, *body]) + "\n\n"


def _shell_block(command: str) -> str:
    longest_run = max(map(len, re.findall("`+", command)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"\n{fence}sh\n{text.one_line(command)}\n{fence}\n\n"


def _finding(section: Section, finding: Finding) -> Iterator[str]:
    yield f"### {_plain(text.title(finding, section.label))}\n\n"
    yield " ".join(map(_plain, finding.explanation)) + "\n\n"
    yield _table(text.value_table(finding))
    for heading, value in text.details(finding, MOST_NAMES).items():
        if heading != "fix" or not finding.expected:
            yield f"- **{heading.capitalize()}:** {_plain(value)}\n"
    yield _shell_block(finding.reproduce)


def _cells(section: Section) -> Iterator[str]:
    host = section.host
    for suite, rows in section.by_suite.items():
        counts = section.contexts(suite)
        yield f"### {_plain(suite)}\n\n{counts['graphics']} GL and {counts['cuda']} CUDA contexts seen.\n\n"
        shown = text.most_notable(rows, MOST_ROWS)
        heading = ["cell", "mask", *text.places(host).values(), "status"]
        body = [[row.id, text.short_mask(row.cell.mask), *text.marks(host, row), row.status] for row in shown]
        yield _table([heading, *body])
        if len(rows) > len(shown):
            yield f"And {len(rows) - len(shown)} more cells.\n\n"


def render(report: Report) -> Iterator[str]:
    """Yields the report in pieces. Each is whole, so a reader may stop after any of them."""
    yield f"# gpu-matrix\n\n**{_plain(text.headline(report))}**\n\n"
    if report.findings:
        yield "## Findings\n\n"
    for section, finding in report.findings:
        yield "".join(_finding(section, finding))
    if report.unchecked:
        yield "## Unchecked\n\n"
    for group in report.unchecked[:MOST_ROWS]:
        names = "".join(f"  - {_plain(name)}\n" for name in text.at_most(group.tests, MOST_ROWS))
        yield f"- {_plain(group.heading)}\n{names}\n"
    for heading, lines in text.other_lists(report, MOST_NAMES).items():
        items = "".join(f"- {_plain(line)}\n" for line in text.at_most(lines, MOST_ROWS))
        yield f"## {heading}\n\n{items}\n"
    for section in report.sections:
        yield f"## Cells on {_plain(section.label or 'the host')}\n\n{_plain(text.describe_host(section.host))}\n\n"
        yield from _cells(section)
    yield f"{_plain(text.LEGEND)}\n"
