"""Writes every format."""

from pathlib import Path

from gpu_matrix.errors import UsageError
from gpu_matrix.journal.folder import CONFORMANCE_FILE, write
from gpu_matrix.judge.report import Report
from gpu_matrix.report import conformance, github, json_report, junit, markdown, page
from gpu_matrix.report.terminal import print_brief_summary, print_full_summary


def write_files(report: Report, folder: Path) -> None:
    """Writes the report's files, and says nothing. One of the user's that is in the way stays, and is an error."""
    files = {
        "report.json": json_report.render(report),
        "junit.xml": junit.render(report),
        "report.md": markdown.render(report),
        "report.html": page.render(report, folder),
    }
    if found := conformance.answering_cell(report):
        files[CONFORMANCE_FILE] = conformance.render(*found)
    refusals = []
    for name, pieces in files.items():
        try:
            write(folder, name, pieces)
        except UsageError as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]


def write_reports(report: Report, folder: Path, *, verbose: bool) -> None:
    """Prints the report, writes its files, and tells GitHub Actions if we run there."""
    annotations = [] if report.is_part_of_workflow else github.annotations(report, with_known=verbose)
    if verbose:  # printing comes first, since it needs no room on the disk
        print_full_summary(report, folder)
    else:
        print_brief_summary(report, folder, len(annotations))
    write_files(report, folder)
    if not report.is_part_of_workflow:
        github.publish(report, annotations)
