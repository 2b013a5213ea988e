"""Bad input gets a fitting exception, whose advice is in keywords."""

import pandas as pd
import pytest

import sinew_gnn as sinew


@pytest.mark.parametrize(
    ("keywords", "exception", "words"),
    [
        ({"epoch": 3}, TypeError, "unexpected keyword argument 'epoch'. Did you mean 'epochs'?"),
        ({"epochs": 0}, ValueError, "epochs=: expected a whole number from 1"),
        ({"epochs": 2.5}, ValueError, "epochs=: expected a whole number"),
        ({"epochs": True}, ValueError, "epochs=: expected a whole number"),
        ({"epochs": [1]}, TypeError, "epochs= does not take a list"),
        ({"lr": float("nan")}, ValueError, "lr=: expected a number above 0"),
        ({"model": "gnc"}, ValueError, "gcn"),
        ({"fanout": [5, -1]}, ValueError, "fanout=: expected a whole number"),
        ({"ends": ["from"]}, ValueError, "ends=: expected two columns"),
        ({"resume": True}, ValueError, "pass checkpoint="),
        ({"threads": 0}, ValueError, "threads= takes a whole number from 1"),
        ({"label": "chruned"}, ValueError, "label=: "),
        ({"label": pd.Series([0, 1])}, TypeError, "label= takes the names of columns"),
        ({"numeric": ["plan"], "categorical": None}, ValueError, '<nodes>: row 1: column "plan"'),
        ({"nodes": "missing.csv"}, FileNotFoundError, "missing.csv"),
        ({"nodes": 7}, TypeError, "nodes= does not take"),
        ({"directed": True, "undirected": True}, TypeError, "two values for 'directed'"),
        ({"output": "no/such/folder/m.sinew"}, OSError, "no/such/folder"),
        ({"output": "m.onnx"}, ValueError, "output= writes .sinew"),
    ],
)
def test_a_bad_keyword_is_named(keywords, exception, words, calls, users, churn):
    with pytest.raises(exception) as raised:
        sinew.train(calls, **{"nodes": users, **churn, **keywords})
    assert words in str(raised.value)
    assert "--" not in str(raised.value)


def test_advice_can_be_pasted_as_keywords():
    ratings = pd.DataFrame({"user": [1, 2, 3], "movie": [2, 3, 9]})
    with pytest.raises(ValueError, match="two nodes") as raised:
        sinew.info(ratings)
    advice = str(raised.value).split("; pass ")[1].split(" if ")[0]
    assert advice == 'node_types=["user", "movie"]'
    assert sinew.info(ratings, **eval(f"dict({advice})")).nodes == 6


def test_summaries_name_no_flags(calls, users, model):
    found = repr(sinew.info(calls, nodes=users))
    assert 'categorical="plan"' in found
    assert "baselines=False" in repr(model)
    assert "--" not in found + repr(model) + repr(model.report) + model.report.html.split("</style>")[1]


@pytest.mark.parametrize(
    ("data", "exception"),
    [
        ("karat", FileNotFoundError),
        (7, TypeError),
        (None, TypeError),
        ([], ValueError),
        ([(1, 2, 3)], ValueError),
        (pd.DataFrame(), ValueError),
        (pd.DataFrame({"from": [1, None], "to": [2, 3]}), ValueError),
        (pd.DataFrame({"from": [2.0**60, 1.0], "to": [2.0, 3.0]}), ValueError),
    ],
)
def test_what_is_no_graph_is_refused(data, exception):
    with pytest.raises(exception):
        sinew.info(data)


def test_predict_refuses_keywords_for_another_kind_of_model(model, calls, users, quick):
    with pytest.raises(ValueError, match='task="link"'):
        model.predict(calls, nodes=users, top=3)
    with pytest.raises(ValueError, match="pass pairs= .* or top="):
        sinew.train(calls, task="link", **quick).predict(calls)
    with pytest.raises(ValueError, match='"5" is not among'):
        model.predict(calls, nodes=users, only=[5])


def test_an_output_never_replaces_an_input(tmp_path, model, calls, users):
    users.to_csv(tmp_path / "users.csv", index=False)
    before = (tmp_path / "users.csv").read_text()
    with pytest.raises(ValueError, match="also an input"):
        model.predict(calls, nodes=tmp_path / "users.csv", output=tmp_path / "users.csv")
    assert (tmp_path / "users.csv").read_text() == before


def test_load_says_what_is_wrong_with_a_file(tmp_path, model, saved):
    with pytest.raises(FileNotFoundError):
        sinew.load(tmp_path / "missing.sinew")
    (tmp_path / "cut.sinew").write_bytes(saved(model)[:-9])
    with pytest.raises(ValueError, match="cut.sinew"):
        sinew.load(tmp_path / "cut.sinew")


def test_warnings_point_at_the_callers_line_and_only_grave_ones_pass_quiet(model, calls, users, recwarn):
    blanks = users.assign(age=users.age.where(users.index > 3))
    with pytest.warns(sinew.SinewWarning, match="age") as caught:
        model.predict(calls, nodes=blanks)
    assert caught[0].filename == __file__
    model.predict(calls, nodes=blanks, quiet=True)
    assert not recwarn
    with pytest.warns(sinew.SinewWarning, match="age"):
        model.predict(calls, nodes=users.assign(age=users.age * 100), quiet=True)
