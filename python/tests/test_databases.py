"""A dict of frames as a database."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import sinew_gnn as sinew

QUICK = {"effort": "quick", "epochs": 2, "hidden": 8, "baselines": False, "quiet": True}
CHURN = {"entity": "customers", "predict": "count(orders) = 0", "within": "30d", **QUICK}


@pytest.fixture(scope="module")
def shop():
    rng = np.random.default_rng(0)
    customers = 2**62 + np.arange(60)
    products = [str(it) for it in range(12)]
    orders = {
        "customer_id": rng.choice(customers, 800),
        "product_id": rng.choice(products, 800),
        "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, 800), "D"),
        "price": rng.integers(1, 99, 800),
    }
    return {
        "customers": pd.DataFrame({"id": customers, "age": rng.integers(18, 80, 60)}),
        "orders": pd.DataFrame(orders),
        "products": pd.DataFrame({"id": products, "size": rng.random(12)}),
    }


@pytest.fixture(scope="module")
def churn_model(shop):
    return sinew.train(shop, **CHURN)


def test_a_dict_of_frames_gives_the_model_of_its_folder(shop, churn_model, program, tmp_path, saved):
    folder = tmp_path / "shop"
    folder.mkdir()
    for name, frame in shop.items():
        frame.to_parquet(folder / f"{name}.parquet")
    question = ["--entity", "customers", "--predict", "count(orders) = 0", "--within", "30d"]
    quick = ["--effort", "quick", "--epochs", "2", "--hidden", "8", "--no-baselines"]
    program("train", folder, *question, *quick, "-o", tmp_path / "m.sinew")
    expected = (tmp_path / "m.sinew").read_bytes()
    assert saved(churn_model) == expected
    assert saved(sinew.train(folder, **CHURN)) == expected
    assert saved(sinew.train({**shop, "orders": folder / "orders.parquet"}, **CHURN)) == expected
    assert saved(sinew.train(dict(reversed(shop.items())), **CHURN)) == expected
    assert sinew.info(shop) == sinew.info(folder)


def test_rows_come_back_with_the_entitys_own_ids(shop, churn_model):
    scores = pickle.loads(pickle.dumps(churn_model)).predict(shop)
    assert (list(scores), scores.prediction.dtype) == (["id", "prediction", "p_false", "p_true"], bool)
    assert scores.id.equals(shop["customers"].id)
    vectors = churn_model.embed({name: pl.from_pandas(frame) for name, frame in shop.items()})
    assert vectors["id"].to_list() == list(scores.id)
    assert churn_model.predict(shop, only=[scores.id[7]]).p_true[0] == scores.p_true[7]
    assert churn_model.evaluate(shop, part="test").metrics == churn_model.report.metrics


@pytest.mark.filterwarnings("ignore:the model was trained and chosen")
def test_a_time_hides_the_later_rows_however_it_is_given(shop, churn_model):
    earlier = {**shop, "orders": shop["orders"][shop["orders"].date < "2024-10-01"]}
    expected = churn_model.predict(earlier, at="2024-10-01")
    assert not expected.equals(churn_model.predict(shop))
    zoned = pd.Timestamp("2024-10-01 09:00", tz="Asia/Tokyo")
    for at in ("2024-10-01", datetime.date(2024, 10, 1), np.datetime64("2024-10-01", "ns"), zoned):
        assert churn_model.predict(shop, at=at).equals(expected)


def test_ready_examples_are_frames(shop):
    def examples(month):
        customers = shop["customers"]
        return pd.DataFrame(
            {"customer_id": customers.id, "time": pd.Timestamp(2024, month, 1), "old": customers.age > 50}
        )

    parts = {"train": examples(3), "val": examples(6), "test": examples(9)}
    model = sinew.train(shop, entity="customers", examples=parts, label="old", **QUICK)
    assert model.evaluate(shop, examples=parts, part="test").metrics == model.report.metrics
    scores = model.predict(shop, examples=parts["test"].drop(columns="old"))
    assert scores.id.equals(parts["test"].customer_id)
    assert (scores.time == parts["test"].time).all()


def test_recommendations_take_each_id_from_its_own_table(shop):
    model = sinew.train(shop, **{**CHURN, "predict": "list(orders.product_id)"})
    top = model.predict(shop, top=2)
    assert (list(top), len(top)) == (["source", "target", "score"], 120)
    assert set(top.source) == set(shop["customers"].id)
    assert set(top.target) <= set(shop["products"].id)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"entity": None}, "pass entity="),
        ({"within": None}, "pass within="),
        ({"where": "orders.prize > 1"}, "where="),
        ({"numeric": ["age"]}, "ignore="),
        ({"split": "part"}, "examples="),
        ({"examples": {"train": "a.csv"}}, "train, val and test"),
    ],
)
def test_a_bad_question_names_its_keyword(shop, keywords, words):
    with pytest.raises(ValueError, match=words) as raised:
        sinew.train(shop, **{**CHURN, **keywords})
    assert "--" not in str(raised.value)


def test_a_model_refuses_the_other_kind_of_data(shop, churn_model, model, calls, users):
    with pytest.raises(ValueError, match="database"):
        churn_model.predict(calls)
    with pytest.raises(ValueError, match="database"):
        model.predict(shop)
    with pytest.raises(ValueError, match="at="):
        model.predict(calls, nodes=users, at="2024-01-01")
