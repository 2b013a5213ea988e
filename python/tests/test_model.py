"""Keeping a model, and showing its report."""

import copy
import html
import pickle
from pathlib import Path

import pytest

import sinew_gnn as sinew

STORED = Path(__file__).parents[2] / "tests" / "stored"


def test_a_saved_or_pickled_model_predicts_the_same(model, calls, users, tmp_path):
    model.save(tmp_path / "m.sinew")
    unpickled = pickle.loads(pickle.dumps(model))
    for other in (sinew.load(tmp_path / "m.sinew"), unpickled, copy.deepcopy(model)):
        assert other.predict(calls, nodes=users).equals(model.predict(calls, nodes=users))
    assert (unpickled.report, unpickled.report.html) == (model.report, model.report.html)
    with pytest.raises(AttributeError, match="no report"):
        _ = sinew.load(tmp_path / "m.sinew").report


def test_the_models_of_earlier_releases_open():
    files = [file for file in STORED.glob("model*.sinew") if not file.stem.endswith("-answers")]
    assert files
    for file in files:
        assert sinew.load(file).info.parameters > 0


def test_train_writes_the_model_and_the_page(calls, users, churn, tmp_path, saved):
    keywords = {**churn, "baselines": True, "output": tmp_path / "m.sinew", "report": tmp_path / "r.html"}
    model = sinew.train(calls, nodes=users, **keywords)
    assert (tmp_path / "m.sinew").read_bytes() == saved(model)
    assert (tmp_path / "r.html").read_text(encoding="utf-8") == model.report.html
    assert model.report.verdict in ("helped", "unclear", "hurt")
    assert "trees" in model.report.baselines


def test_a_notebook_gets_the_page_with_users_text_as_text(calls, users, churn):
    nodes = users.assign(churned=users.churned.map({0: '"><script>alert(1)</script>', 1: "yes"}))
    report = sinew.train(calls, nodes=nodes, **churn).report
    shown = report._repr_html_()
    assert html.unescape(shown.split('srcdoc="')[1].split('"')[0]) == report.html
    assert "<svg" in report.html
    assert "<script" not in report.html
