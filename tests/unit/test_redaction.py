"""Redaction hides secrets, and changes no verdict or reproduce line."""

import json
import subprocess
from dataclasses import dataclass
from urllib.parse import quote_plus

import pytest

from gpu_matrix.journal import events
from gpu_matrix.journal.observation import Ending, Evidence, Observation
from gpu_matrix.journal.redaction import Secrets, shell_word
from gpu_matrix.site.notes import _may_hold_secret

TOKEN = "correcthorsebattery"


def secrets_of(**env):
    secrets = Secrets()
    secrets.learn_from_variables(env)
    return secrets


@pytest.mark.parametrize(
    ("env", "test"),
    [
        ({"POSTGRES_PASSWORD": "postgres"}, "test_postgres.py::test_it[postgres]"),
        ({"DB_PASSWORD": "postgres"}, "test_postgres.py::test_postgres"),
        ({"DB_PASSWORD": "postgres"}, "test_db.py::test_it[postgres]"),
        ({}, "test_db.py::test_it[db://me:example@here]"),
        ({"TOKENIZER_NAME": "bert-base"}, "test_db.py::test_it[bert-base]"),
    ],
    ids=["in its variable's name", "in a test's name", "in the source", "a URL in the source", "no secret"],
)
def test_a_word_that_the_project_spells_out_stays_in_a_tests_id(tmp_path, env, test):
    (tmp_path / "test_db.py").write_text('@pytest.mark.parametrize("db", ["postgres", "db://me:example@here"])')
    assert secrets_of(**env).mark(test, tmp_path) == test


def test_a_urls_password_in_a_parameter_is_hidden_though_no_variable_held_it():
    assert Secrets().mark("t.py::test_it[db://me:pw@here]") == "t.py::test_it[db://me:***URL_PASSWORD***@here]"


def test_secrets_in_parameters_are_hidden_stay_different_and_can_be_run_again():
    secrets = secrets_of(A_TOKEN=TOKEN)
    secrets.learn_from_variables({"A_TOKEN": TOKEN.upper()})
    tests = [f"t.py::test_it[{TOKEN}]", f"t.py::test_it[{TOKEN.upper()}]"]
    hidden = list(map(secrets.mark, tests))
    assert len(set(hidden)) == 2
    assert TOKEN not in " ".join(hidden).lower()
    assert [secrets.reveal(test) for test in hidden] == tests


@pytest.mark.parametrize(
    "name", ["DEPLOY_KEY_B64", "MYSQL_PWD", "DB_PW_RO", "SSH_KEYS", "DB_PASS_RO", "AUTHORIZATION", "GH_PAT"]
)
def test_common_names_hold_secrets_in_our_environment_and_in_a_cells(name):
    assert _may_hold_secret(f"{name}=x".encode())
    assert secrets_of(**{name: TOKEN}).hide(f"got {TOKEN}.") == "got ***."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "{}") for name in ["JWT", "SSHPASS", "sessionKey", "DB_CONNECTION_STRING", "TOKEN_ENV"]),
        ("CHAT_WEBHOOK_URL", "https://chat.invalid/hooks/{}"),
        ("DB_CONNECTION_STRING", "Server=a;Uid=b;Pwd={};"),
        ("STORE", "AccountName=a;AccountKey={}"),
        ("DATA_URL", "https://data.invalid/a?v=1&sig={}"),
        ("DATA_URL", "s3://me:a/{}@bucket"),
        ("PYTEST_ADDOPTS", "-q --api-key {}"),
        ("SETTINGS", '{{"api_key": "{}"}}'),
    ],
)
def test_a_secret_is_found_by_its_variable_or_by_its_place_in_the_value(name, value):
    value = value.format("madeUp1234Value")
    assert _may_hold_secret(f"{name}={value}".encode())
    assert secrets_of(**{name: value}).hide("got madeUp1234Value.") == "got ***."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MAX_TOKENS", "10000000"),
        ("GOPRIVATE", "example.org/team"),
        ("CACHE_KEY", "linux-x86_64-cuda12"),
        ("SECRET_NAME", "production"),
        ("TOKEN_URL", "https://login.invalid/v2/token"),
        ("DB_CONNECTION_STRING", "sqlite:///test1.db"),
        ("MODEL", "hf_BertForMaskedLM_train"),
        ("SOURCE", "git+ssh://gitolite@host/x"),
    ],
)
def test_a_setting_stays_readable(name, value):
    assert secrets_of(**{name: value}).hide(f"{name}={value}") == f"{name}={value}"


@pytest.mark.parametrize("name", ["PWD", "OLDPWD", "SSH_AUTH_SOCK", "KEYBOARD", "XAUTHORITY", "AUTH_MODE", "PATH"])
def test_names_that_only_look_so_do_not(name):
    assert secrets_of(**{name: TOKEN}).hide(TOKEN) == TOKEN


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("assert 'correct...battery' == 'x'", "assert '***...***' == 'x'"),
        ("- rrecthorsebatt", "- ***"),
        ("a correct battery", "a correct battery"),
        ("+ export OTHER_TOKEN=abcd1234efgh", "+ export OTHER_TOKEN=***"),
        ("cannot reach db://me:pw@here/x", "cannot reach db://me:***@here/x"),
    ],
)
def test_free_text_loses_parts_of_secrets_and_what_plainly_is_one(text, hidden):
    assert secrets_of(API_TOKEN=TOKEN).hide(text) == hidden


@pytest.mark.parametrize(
    ("command", "variables"),
    [
        (["x", f"--token={TOKEN}", TOKEN, f"it's {TOKEN} $HOME"], {"API_TOKEN": TOKEN}),
        (["x", "db://me:hunter2hunter2@here"], {"DATABASE": "db://me:hunter2hunter2@here"}),
        (["x", "--db=db://me:hunter2@there"], {"URL_PASSWORD": "hunter2"}),
        (["x", "--password", "hunter2", "-q"], {"PASSWORD": "hunter2"}),
        (["env", "MY_KEY=hunter2hunter3", "x"], {"MY_KEY": "hunter2hunter3"}),
        (["sh", "-c", "x --api-key 'hunter2 hunter3'; y"], {"API_KEY": "hunter2 hunter3"}),
        (["curl", "-H", "X-Api-Key: hunter2hunter3"], {"X_API_KEY": "hunter2hunter3"}),
        (["x", '--with={"api_key":"hunter2hunter3"}'], {"API_KEY": "hunter2hunter3"}),
        (["curl", "-u", "me:hunter2hunter3"], {"PASSWORD": "hunter2hunter3"}),
        (["mysql", "-u", "root", "-phunter2"], {"PASSWORD": "hunter2"}),
        (["sh", "-c", "docker login -u me -p hunter2 && pytest -p xdist"], {"PASSWORD": "hunter2"}),
        (["x", "-q", "--pwd", "hunter2"], {"PASSWORD": "hunter2"}),
        (["x", "-password", "hunter2"], {"PASSWORD": "hunter2"}),
        (["x", "--password=a hunter2"], {"PASSWORD": "a hunter2"}),
        (["pytest", "tests/login", "-p", "xdist", "--db", "mysql", "-pxdist", "--render-pass", "deferred"], {}),
        (["docker", "--user", "www-data:www-data", "test_password::test_it1", '{"max_tokens": 10000000}'], {}),
        (["x", "--max-tokens=10000000", "--sort-key", "timestamp", "--eos-token=<|endoftext|>", "-k", "token"], {}),
    ],
)
def test_a_reproduce_line_names_the_variable_and_gives_the_shell_the_same_command(command, variables):
    secrets = secrets_of(API_TOKEN=TOKEN, DATABASE="db://me:hunter2hunter2@here")
    line = " ".join(map(shell_word, secrets.mark_in_command(command)))
    assert TOKEN not in line
    assert "hunter2" not in line
    printed = subprocess.check_output(["/bin/sh", "-c", f"printf '%s\\n' {line}"], env=variables, text=True)
    assert printed.splitlines() == command


@pytest.mark.parametrize("escape", [repr, json.dumps, quote_plus, lambda text: repr(ValueError(repr(text)))])
def test_an_escaped_secret_is_hidden(escape):
    password = "ab\\c\"d'é@Z7"
    secrets = secrets_of(DB_PASSWORD=password)
    assert "Z7" not in secrets.hide(escape(password))
    assert "Z7" not in secrets.mark("t.py::test_it[ab\\\\c\"d'\\xe9@Z7]")


def test_every_text_of_a_record_is_covered_and_its_structure_is_not():
    @dataclass(kw_only=True)
    class LaterEvent(events.ProcessEvent):
        details: dict[str, tuple[str, ...]]

    seen = (LaterEvent(details={"a": (f"x {TOKEN}",)}), events.GraphicsContext(api="egl", uuid="GPU-12345678"))
    record = Observation("graphics.control", 1, Ending(1, last_output=TOKEN), Evidence(seen), (("n", "12345678"),))
    secrets = secrets_of(A_TOKEN=TOKEN, B_TOKEN="graphics", C_TOKEN="12345678")
    hidden = secrets.hide_in_record(record)
    assert TOKEN not in repr(hidden)
    assert (hidden.cell, hidden.facts, hidden.evidence.events[1]) == (record.cell, record.facts, seen[1])
