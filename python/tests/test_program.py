"""Python and the program are two ways to the same thing."""

import inspect
import json
import re

import pandas as pd
import pytest

import sinew_gnn as sinew

QUICK = ["--effort", "quick", "--epochs", "12", "--hidden", "8", "--no-baselines"]
CHURN = ["--label", "churned", "--numeric", "age", "--categorical", "plan", *QUICK]


@pytest.fixture
def files(tmp_path, calls, users):
    calls.to_csv(tmp_path / "calls.csv", index=False)
    users.to_csv(tmp_path / "users.csv", index=False)
    return [tmp_path / "calls.csv", "--nodes", tmp_path / "users.csv"]


def test_frames_files_and_the_program_give_the_same_model_file(program, files, tmp_path, calls, users, churn, saved):
    program("train", *files, *CHURN, "--seed", "3", "--weight", "minutes", "-o", tmp_path / "m.sinew")
    keywords = {**churn, "seed": 3, "weight": "minutes"}
    expected = (tmp_path / "m.sinew").read_bytes()
    assert saved(sinew.train(calls, nodes=users, **keywords)) == expected
    assert saved(sinew.train(files[0], nodes=files[2], threads=3, **keywords)) == expected
    assert saved(sinew.train(calls, nodes=files[2], **keywords)) == expected
    assert saved(sinew.train(calls, nodes=users, **{**keywords, "seed": 4})) != expected


@pytest.mark.parametrize("command", ["predict", "embed"])
def test_rows_are_those_that_the_program_writes(program, files, tmp_path, model, calls, users, command):
    model.save(tmp_path / "m.sinew")
    program(command, tmp_path / "m.sinew", *files, "-o", tmp_path / "program.csv")
    rows = getattr(model, command)(calls, nodes=users, output=tmp_path / "python.csv")
    assert (tmp_path / "python.csv").read_text() == (tmp_path / "program.csv").read_text()
    written = pd.read_csv(tmp_path / "program.csv", dtype=rows.dtypes.to_dict())
    pd.testing.assert_frame_equal(rows, written, check_exact=True)


def test_summaries_have_the_fields_of_the_programs_json(program, files, tmp_path, model, calls, users):
    def fields(*words):
        found = json.loads(program(*words, "--json").stdout)
        return {key: value for key, value in found.items() if key not in ("schema", "command")}

    model.save(tmp_path / "m.sinew")
    assert sinew.info(calls, nodes=users, label="churned") == fields("info", *files, "--label", "churned")
    assert sinew.info(model) == sinew.info(tmp_path / "m.sinew") == fields("info", tmp_path / "m.sinew")
    scores = model.evaluate(calls, nodes=users, part="test")
    assert scores == fields("eval", tmp_path / "m.sinew", *files, "--part", "test")
    assert scores.metrics == model.report.metrics
    assert {**model.report, "seconds": 0} == {**fields("train", *files, *CHURN), "seconds": 0}


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("train", sinew.train),
        ("info", sinew.info),
        ("predict", sinew.Model.predict),
        ("embed", sinew.Model.embed),
        ("eval", sinew.Model.evaluate),
    ],
)
def test_every_flag_is_a_keyword(program, command, function):
    flags = set(re.findall(r"^ +(?:-\w, )?--([a-z-]+)", program(command, "--help").stdout, re.MULTILINE))
    assert {"nodes", "threads", "undirected"} <= flags
    own = inspect.signature(function).parameters
    for flag in flags - {"help", "json"}:
        keyword = flag.replace("-", "_")
        if keyword not in own:
            assert sinew._keywords.checked(function, {keyword: None}) == {}


def test_irregular_flags_mean_what_they_do_in_the_program(tmp_path):
    (tmp_path / "e.csv").write_text("a;b;1,5\nb;a;2,5\n")
    listed = sinew.info(tmp_path / "e.csv", no_header=True, directed=True, decimal="comma")
    assert (listed.edges, listed.columns[-1]["range"]) == (2, [1.5, 2.5])
    assert sinew.info(tmp_path / "e.csv", header=False, undirected=True).edges == 1
    assert sinew.info(tmp_path / "e.csv", header=True, directed=True).edges == 1


def test_keywords_are_in_the_signature_and_the_docstring():
    assert inspect.signature(sinew.train).parameters["lr"].default is None
    assert "lr: The learning rate" in sinew.train.__doc__


def test_the_command_keeps_its_exit_statuses_and_tips(program):
    assert program("--version").stdout == f"sinew {sinew.__version__}\n"
    assert "--epochs" in program("train", "karate", "--epochs", "0", status=2).stderr
    assert json.loads(program("info", "missing.csv", "--json", status=1).stdout)["error"]["kind"] == "io"
