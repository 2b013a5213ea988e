"""Stored functions and ONNX models on NumPy arrays."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import sinew_gnn as sinew

TESTS = Path(__file__).parents[2] / "tests"
GUIDE = TESTS / "onnx" / "guide"


@pytest.fixture(scope="module")
def gcn():
    return sinew.load(GUIDE / "gcn.onnx")


@pytest.fixture
def inputs():
    return load_file(GUIDE / "inputs.safetensors")


def test_an_onnx_model_gives_what_pytorch_gave(gcn, inputs):
    (expected,) = load_file(GUIDE / "expected.safetensors").values()
    result = gcn(**inputs)
    np.testing.assert_allclose(result, expected, atol=1e-5)
    assert result.flags.writeable
    assert np.array_equal(gcn(inputs["x"], inputs["edge_index"]), result)
    assert np.array_equal(pickle.loads(pickle.dumps(gcn))(**inputs), result)
    assert np.array_equal(sinew.Function(GUIDE / "gcn.onnx", threads=3)(**inputs), result)


def test_arrays_may_have_any_layout(gcn, inputs):
    x = np.asfortranarray(inputs["x"]).astype(">f4")
    assert np.array_equal(gcn(x, inputs["edge_index"].T.copy().T), gcn(**inputs))


def test_a_bad_argument_is_named(gcn, inputs):
    assert [(port.name, port.dtype) for port in gcn.inputs] == [("x", "f32"), ("edge_index", "i64")]
    with pytest.raises(TypeError, match="edge_index"):
        gcn(inputs["x"])
    with pytest.raises(ValueError, match='"x" is f32 .* f64'):
        gcn(inputs["x"].astype("float64"), inputs["edge_index"])
    with pytest.raises(ValueError, match="out of range"):
        gcn(inputs["x"], inputs["edge_index"] + 10**6)


@pytest.mark.parametrize("name", ["function-messages.sinew", "function-messages.json"])
def test_a_stored_function_takes_a_topology(name):
    function = sinew.load(TESTS / "stored" / name)
    assert [port.dtype for port in function.inputs] == [None, "f32"]
    # One of its results needs a tree.
    src, dst = np.array([[0, 0], [1, 2]])
    x = np.arange(6, dtype="float32").reshape(3, 2)
    _, least_products, _, out_degrees, *_ = function(sinew.Topology([src, dst], 3), x=x)
    assert out_degrees.tolist() == [2, 0, 0]
    assert np.array_equal(least_products[dst], x[src] * x[dst])


def test_a_topology_checks_its_edges():
    with pytest.raises(ValueError, match="out of range"):
        sinew.Topology([[0], [3]], 3)
    with pytest.raises(ValueError, match=r"\[2, edges\]"):
        sinew.Topology([0, 1, 2], 3)
    assert "2 sources, 4 destinations" in repr(sinew.Topology([[1], [3]], (2, 4)))
