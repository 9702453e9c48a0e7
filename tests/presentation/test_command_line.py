import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pytest
from typer.testing import CliRunner

import propensa
from propensa_service.cli import app
from tests.service.servers import CHEAP, student_table, students
from tests.support.server import PROPENSA

QUICK = ["--propensity", "logistic", "--methods", "weighting"]
QUESTION = ["--treatment", "tutoring", "--outcome", "gpa", "--covariates", "hs_gpa,sat,major", *QUICK]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "students.csv").write_bytes(students())
    (tmp_path / "spec.json").write_text(json.dumps(CHEAP))
    monkeypatch.chdir(tmp_path)


def run(*arguments, status=0):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def result_of(*arguments):
    result = json.loads(run("analyze", *arguments, "--json").stdout)
    del result["provenance"]["seconds"]
    return result


def test_it_gives_the_result_that_the_service_gives(server):
    served = server.client.analyze(server.client.upload(students()), CHEAP)
    del served["provenance"]["seconds"]
    assert result_of("students.csv", "--spec", "spec.json") == served


def test_gap_codes_skipped_rows_and_blanks_mean_the_same_here_and_in_the_service(server, tmp_path):
    table = student_table()
    table["gpa"] = table.gpa.mask(table.index % 20 == 3, -99)
    table["tutoring"] = table.tutoring.mask(table.index % 10 == 0)
    table["passed"] = (table.gpa > table.gpa.median()).map({True: "Y", False: "N"}).mask(table.index % 7 == 0)
    table.to_csv("coded.csv", index=False)
    assert "-99" in run("analyze", "coded.csv", *QUESTION, status=1).stderr

    def upload(**fields):
        files = {"file": ("coded.csv", (tmp_path / "coded.csv").read_bytes())}
        return server.client.post("/v1/datasets", files=files, data=fields, headers={"Idempotency-Key": "coded"})

    fields = {"missing_values": '{"gpa": [-99]}', "skip_rows": "[2, 3]"}
    dataset = upload(**fields).json()
    assert dataset["reading"]["left_out"] == [{"row": 2, "reason": "skipped"}, {"row": 3, "reason": "skipped"}]
    assert upload(**fields | {"skip_rows": ["2", "3"]}).json()["id"] == dataset["id"]
    for other in ({"skip_rows": "[2]"}, {"missing_values": '{"gpa": []}'}):
        assert upload(**fields | other).status_code == 409

    spec = CHEAP | {"treatment": {"column": "tutoring", "blank": "control"}}
    served = server.client.analyze(dataset["id"], spec)
    del served["provenance"]["seconds"]
    options = ["--spec", "spec.json", "--missing-values", "gpa=-99", "--skip-rows", "2,3", "--blank", "control"]
    assert result_of("coded.csv", *options) == served
    printed = run("analyze", "coded.csv", *options, "--outcome", "passed", "--outcome-blank", "no_event")
    assert "2 (skipped), 3 (skipped)" in printed.stderr and printed.stdout.count("(blanks_counted)") == 2


def test_options_stand_in_for_a_spec_file_or_overrule_it(tmp_path):
    assert result_of("students.csv", *QUESTION, "--id-column", "student_id") == result_of(
        "students.csv", "--spec", "spec.json"
    )
    (tmp_path / "request.json").write_text(json.dumps(CHEAP | {"dataset_id": "1", "labels": {}}), encoding="utf-16")
    spec = result_of("students.csv", "--spec", "request.json", "--estimand", "ate", "--treated", "no")["provenance"]
    assert (spec["spec"]["estimand"], spec["spec"]["treatment"]["treated"]) == ("ate", "no")


def test_names_with_commas_equals_signs_markup_and_escapes_stay_text():
    names = {"tutoring": "a=b", "sat": "[bold]sat, best", "hs_gpa": "hs\x1b[2J"}
    student_table().rename(columns=names).to_parquet("odd.parquet")
    options = ["--treatment", "a=b=yes", "--outcome", "major=Arts", *QUICK, "--balance"]
    printed = run("analyze", "odd.parquet", *options, "--covariates", names["sat"], "--covariates", names["hs_gpa"])
    assert "[bold]sat, best" in printed.stdout and "major = Arts" in printed.stdout
    assert "\x1b" not in printed.stdout


def test_it_prints_tables_and_writes_the_report_and_the_rows(tmp_path):
    headline = result_of("students.csv", *QUESTION)["outcomes"][0]["headline"]
    printed = run("analyze", "students.csv", *QUESTION, "--report", "r.html", "--title", "Fall", "--rows", "rows.csv")
    assert any(line.split()[:2] == ["weighting", f"{headline['estimate']:.3f}"] for line in printed.stdout.split("\n"))
    assert "<h1>Fall</h1>" in (tmp_path / "r.html").read_text()
    assert len(pd.read_csv("rows.csv").weight_weighting.dropna()) == 400


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "Give --spec FILE"),
        (["--spec", "students.csv"], "is not JSON"),
        ([*QUESTION, "--outcome", "gap"], "Did you mean 'gpa'"),
        ([*QUESTION, "--estimand", "all"], "estimand: Input should be"),
        ([*QUESTION, "--column-type", "sat"], "column_types"),
        ([*QUESTION, "--rows", "./students.csv"], "would overwrite"),
        ([*QUESTION, "--report", "nowhere/r.html"], "no folder"),
    ],
)
def test_a_refusal_says_why_and_harms_nothing(options, words, tmp_path):
    refused = run("analyze", "students.csv", *options, status=1)
    assert words in refused.stderr and not refused.stdout
    assert (tmp_path / "students.csv").read_bytes() == students()


def test_progress_shows_on_a_terminal_and_stays_out_of_the_json():
    ours, theirs = pty.openpty()
    command = [PROPENSA, "analyze", "students.csv", *QUESTION, "--json"]
    with open("result.json", "wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:  # Linux ends a terminal with an error
        while part := terminal.read(4096):
            shown += part
    assert process.wait() == 0 and b"reading" in shown and b"%" in shown
    assert pd.read_json("result.json", typ="series").summary


def test_starting_imports_nothing_heavy():
    program = "import json, sys, propensa_service.cli; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", program]))
    assert not {"numpy", "pyarrow", "matplotlib", "fastapi", "sqlalchemy"} & set(loaded)


def test_simulate_writes_the_study_with_its_truth():
    run("simulate", "study.csv", "--treatment-model", "c", "--outcome-model", "2", "--rows", "300", "--seed", "7")
    pd.testing.assert_frame_equal(pd.read_csv("study.csv"), propensa.simulate("C", 2, 300, 7))
    assert len(run("simulate", "--rows", "5").stdout.splitlines()) == 6
    assert "must be one of" in run("simulate", "--treatment-model", "Z", status=1).stderr


def test_the_limit_that_a_refusal_names_is_one_that_it_reads(monkeypatch):
    monkeypatch.setenv("PROPENSA_MAX_ROWS", "100")
    assert "PROPENSA_MAX_ROWS" in run("analyze", "students.csv", *QUESTION, status=1).stderr


def test_options_name_a_period_a_placebo_and_the_handling_of_gaps():
    student_table().assign(term=["Spring 2025", "Fall 2024"] * 200, age=lambda rows: rows.index % 7).to_csv(
        "terms.csv", index=False
    )
    options = ["--period", "term", "--placebo", "age", "--missing-covariates", "drop"]
    printed = run("analyze", "terms.csv", *QUESTION, *options).stdout
    assert printed.index("Fall 2024") < printed.index("Spring 2025") < printed.index("Placebo age")
    assert result_of("terms.csv", *QUESTION, *options)["provenance"]["spec"]["missing_covariates"] == "drop"
