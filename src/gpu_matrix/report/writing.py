"""Writes every format."""

from pathlib import Path

from gpu_matrix.judge.report import Report
from gpu_matrix.report import conformance, github, json_report, junit, markdown, page
from gpu_matrix.report.terminal import print_summary
from gpu_matrix.run.folder import write_whole


def write_files(report: Report, folder: Path) -> None:
    """Writes the report's files, and says nothing."""
    write_whole(folder / "report.json", json_report.render(report))
    write_whole(folder / "junit.xml", junit.render(report))
    write_whole(folder / "report.md", markdown.render(report))
    write_whole(folder / "report.html", page.render(report, folder))
    if found := conformance.answering_cell(report):
        write_whole(folder / "conformance.yaml", conformance.render(*found))


def write_reports(report: Report, folder: Path) -> None:
    """Prints the report, writes its files, and tells GitHub Actions if we run there."""
    print_summary(report, folder)  # first, since it needs no room on the disk
    write_files(report, folder)
    if not report.is_part_of_workflow:
        github.publish(report)
