import json

import pytest

from gpu_matrix.prepare.local_sources import fingerprint


@pytest.mark.parametrize(
    ("changed", "matters"),
    [
        ("lists/inner.txt", True),
        ("my proj/src/proj/__init__.py", True),
        ("my proj/src/proj/build/tool.py", True),
        ("my proj/build/lib/proj.py", False),
        ("my proj/src/proj/__pycache__/x.pyc", False),
        ("my proj/src/proj/journal.jsonl", True),
        ("unrelated.py", False),
    ],
)
def test_only_what_an_installation_read_changes_its_fingerprint(project, changed, matters):
    project.write("lists/outer.txt", "--requirement=inner.txt")
    project.write("lists/inner.txt", "-r outer.txt")
    source = project.write("my proj/pyproject.toml", "").parent
    project.write("my proj/src/proj/journal.jsonl", '{"entry": 1}')
    project.write("my proj/journal.jsonl", '{"header":{"format":2')
    record = json.dumps({"url": source.as_uri(), "dir_info": {}})
    project.write("env/lib/python3.11/site-packages/proj-1.dist-info/direct_url.json", record)

    def current():
        return fingerprint(["-rlists/outer.txt"], project.folder, project.folder / "env")

    before = current()
    project.write(changed, "# changed")
    assert (current() != before) is matters
