"""Frames in and out."""

import datetime
import decimal
import subprocess
import sys
import textwrap
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import sinew_gnn as sinew

KINDS = {
    "pandas": (lambda frame: frame, pd.DataFrame),
    "nullable": (lambda frame: frame.convert_dtypes(), pd.DataFrame),
    "arrow-backed": (lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"), pd.DataFrame),
    "objects": (lambda frame: frame.astype(object), pd.DataFrame),
    "polars": (pl.from_pandas, pl.DataFrame),
    "lazy": (lambda frame: pl.from_pandas(frame).lazy(), pl.DataFrame),
    "arrow": (pa.table, pa.Table),
    "stream": (lambda frame: pa.table(frame).to_reader(max_chunksize=7), pa.Table),
}


def renamed(calls, users, new_ids):
    """The same graph with other ids."""
    position = pd.Series(range(len(users)), users.user)
    ends = {end: new_ids.take(position[calls[end]]).reset_index(drop=True) for end in ("from", "to")}
    return calls.assign(**ends), users.assign(user=new_ids)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_frame_gives_the_same_model_and_comes_back(kind, calls, users, churn, model, saved):
    convert, result_type = KINDS[kind]
    assert saved(sinew.train(convert(calls), nodes=convert(users), **churn)) == saved(model)
    scores = model.predict(convert(calls), nodes=convert(users))
    assert type(scores) is result_type
    assert np.asarray(scores["id"]).tolist() == users.user.tolist()
    assert np.array_equal(scores["p_1"], model.predict(calls, nodes=users).p_1)


@pytest.mark.parametrize(
    "ids",
    [
        pd.Series([2**64 - 1 - it for it in range(120)], dtype="uint64"),
        pd.Series([-(2**63) + it for it in range(120)], dtype="Int64"),
        pd.Series(range(120), dtype="int16"),
        pd.Series([str(it) for it in range(120)]),
        pd.Series([f"{it:04}" for it in range(120)], dtype="category"),
        pd.Series([uuid.UUID(int=it) for it in range(120)]),
        pd.Series([2**70 + it for it in range(120)]),
        pd.Series([it if it % 2 else f"u{it}" for it in range(120)]),
        pd.Series(np.arange(120.0)),
    ],
    ids=["uint64", "Int64", "int16", "digits", "category", "uuid", "huge", "mixed", "float"],
)
def test_ids_keep_their_type(ids, calls, users, model):
    edges, nodes = renamed(calls, users, ids)
    scores = model.predict(edges, nodes=nodes)
    pd.testing.assert_series_equal(scores.id, ids, check_names=False)
    assert scores.p_1.equals(model.predict(calls, nodes=users).p_1)


@pytest.mark.parametrize("dtype", [pl.UInt32, pl.String, pl.Categorical])
def test_ids_keep_their_type_without_a_node_table(dtype, quick):
    edges = pl.DataFrame({"a": [*range(40)] * 2, "b": [*range(1, 41), *range(2, 42)]}).cast(pl.String).cast(dtype)
    for frame in (edges, pa.table(edges)):
        vectors = pl.DataFrame(sinew.train(frame, task="link", **quick).embed(frame))
        assert vectors["id"].dtype == dtype
        assert sorted(vectors["id"].cast(pl.String).cast(pl.Int64)) == list(range(42))


def test_ids_of_two_integer_types_never_become_floats(quick):
    small = np.arange(40)
    edges = pd.DataFrame({"a": np.repeat(small, 2), "b": np.uint64(2**64 - 9) + np.arange(80, dtype="uint64") % 7})
    ids = sinew.train(edges, task="link", **quick).embed(edges).id
    assert sorted(ids) == sorted({*edges.a.tolist(), *edges.b.tolist()})


def test_a_recommender_gives_each_end_its_own_type(quick):
    rng = np.random.default_rng(0)
    likes = pd.DataFrame({"user": np.repeat(np.arange(30, dtype="int32"), 6), "film": rng.integers(0, 25, 180)})
    likes["film"] = likes.film.astype(str)
    model = sinew.train(likes, task="link", node_types=["user", "film"], **quick)
    top = model.predict(likes, top=2)
    assert (top.source.dtype, top.target.dtype, len(top)) == (likes.user.dtype, likes.film.dtype, 60)
    pairs = list(zip(top.source, top.target))
    assert not set(pairs) & set(zip(likes.user, likes.film))
    assert np.allclose(model.predict(likes, pairs=pairs).score, top.score)
    assert np.allclose(model.predict(likes, pairs=top[["source", "target"]]).score, top.score)
    vectors = model.embed(likes)
    assert set(vectors.id[vectors.type == "user"]) == set(likes.user)
    assert set(vectors.id[vectors.type == "film"]) == set(likes.film)


def test_columns_of_every_type_are_read_as_from_parquet(tmp_path, calls, users, quick, saved):
    rng = np.random.default_rng(2)
    rows = len(users)
    days = pd.Series(pd.to_datetime("2024-01-01") + pd.to_timedelta(rng.integers(0, 10**7, rows), "s"))
    some = rng.random(rows) < 0.9
    numeric = {
        "single": rng.random(rows, "float32"),
        "count": pd.Series(rng.integers(0, 9, rows), dtype="Int8").where(some),
        "flag": pd.Series(rng.random(rows) < 0.5, dtype="boolean").where(some),
        "seen": days.where(some),
        "zoned": days.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").where(some),
        "born": [datetime.date(1970 + it % 40, 1, 1) for it in range(rows)],
        "waited": (days - days[0]).where(some),
        "fee": [decimal.Decimal(it) / 4 for it in range(rows)],
        "vector": list(rng.random((rows, 3))),
    }
    categorical = {
        "tags": [["a", "b"][: it % 3] for it in range(rows)],
        "tier": users.plan.astype("category").where(some),
    }
    nodes = users.assign(**numeric, **categorical)
    pyarrow.parquet.write_table(pa.table(nodes), tmp_path / "nodes.parquet")
    keywords = {"label": "churned", "numeric": list(numeric), "categorical": list(categorical), **quick}
    expected = saved(sinew.train(calls, nodes=tmp_path / "nodes.parquet", **keywords))
    for frame in (nodes, pl.from_pandas(nodes), pd.read_parquet(tmp_path / "nodes.parquet", dtype_backend="pyarrow")):
        assert saved(sinew.train(calls, nodes=frame, **keywords)) == expected


def test_an_index_counts_only_if_it_says_something(calls, users, model):
    expected = model.predict(calls, nodes=users)
    assert model.predict(calls, nodes=users.set_index("user")).equals(expected)
    assert model.predict(calls.set_index(["from", "to"]), nodes=users.set_index("user", drop=False)).equals(expected)
    assert model.predict(calls.set_axis(calls.index[::-1] * 2), nodes=users).equals(expected)


@pytest.mark.parametrize("values", [[False, True], [3, 7], [0.5, 1.5], ["no", "yes"], ["01", "02"]])
def test_classes_come_back_in_the_type_of_the_labels(values, calls, users, churn):
    nodes = users.assign(churned=[values[it] for it in users.churned])
    model = sinew.train(calls, nodes=nodes, task="classify", **churn)
    assert model.classes == values
    assert (model.predict(calls, nodes=nodes).prediction == nodes.churned).mean() > 0.6


def test_several_labels_and_numbers_have_the_programs_columns(calls, users, quick):
    both = sinew.train(calls, nodes=users, label=["churned", "plan"], numeric="age", **quick)
    assert list(both.predict(calls, nodes=users))[:4] == ["id", "prediction_churned", "prediction_plan", "p_churned_0"]
    ages = sinew.train(calls, nodes=users, label="age", numeric="churned", **quick).predict(calls, nodes=users)
    assert list(ages) == ["id", "prediction"]
    assert abs(ages.prediction.mean() - users.age.mean()) < 5


def test_only_takes_any_list_of_ids(calls, users, model):
    expected = model.predict(calls, nodes=users).take([9, 2]).reset_index(drop=True)
    ids = expected.id
    for only in (ids, list(ids), ids.to_numpy(), pl.Series(ids), pa.array(ids), users.take([9, 2])):
        pd.testing.assert_frame_equal(model.predict(calls, nodes=users, only=only), expected)


def test_a_list_of_pairs_is_a_table_of_edges(calls, users, model):
    pairs = calls[["from", "to"]].to_numpy()
    for edges in (pairs, list(map(tuple, pairs))):
        assert model.predict(edges, nodes=users).equals(model.predict(calls, nodes=users))


def test_molecules_are_read_from_a_frame(quick):
    smiles = ["C" * (1 + it // 2) + "ON"[it % 2] for it in range(40)]
    frame = pl.DataFrame({"mol_id": pl.Series(range(40), dtype=pl.UInt8), "smiles": smiles, "active": [0, 1] * 20})
    scores = sinew.train(frame, smiles="smiles", label="active", **quick).predict(frame)
    assert scores["id"].equals(frame["mol_id"], check_dtypes=True)


def run_without(modules, code):
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({modules})); import sinew_gnn as sinew\n{textwrap.dedent(code)}"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_package_needs_only_numpy():
    code = """
        scores = sinew.train("karate", effort="quick", epochs=2, baselines=False).predict("karate")
        assert type(scores) is dict and scores["id"].tolist() == list(range(34))
    """
    run_without(["pandas", "polars", "pyarrow", "networkx", "torch"], code)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_need_no_pyarrow(library):
    code = f"""
        from {library} import DataFrame
        edges = DataFrame({{"a": [f"n{{it}}" for it in range(40)], "b": [f"n{{it // 2}}" for it in range(40)]}})
        vectors = sinew.train(edges, task="link", effort="quick", epochs=2, baselines=False).embed(edges)
        assert type(vectors) is DataFrame and sorted(vectors["id"]) == sorted(edges["a"])
    """
    run_without(["pyarrow"], code)
