"""Writes cases in the format of tests/oracles, with each model's bytes as one more tensor."""

import json
import os
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator
from safetensors.numpy import save_file

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

Fail = ort.capi.onnxruntime_pybind11_state.Fail
Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]


def run(model: bytes, inputs: Arrays) -> list[Array]:
    """ONNX Runtime's answer, from the ops as they are written."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = {declared.name: inputs[declared.name] for declared in session.get_inputs()}
    return list(session.run(None, feed))


def evaluate(model: bytes, inputs: Arrays) -> list[Array]:
    """The answer of ONNX's reference evaluator."""
    evaluator = ReferenceEvaluator(model)
    feed = {name: inputs[name] for name in evaluator.input_names}
    return [np.asarray(answer) for answer in evaluator.run(None, feed)]


class Recording:
    """The cases of one family."""

    def __init__(self) -> None:
        self.cases: list[dict[str, Any]] = []
        self.tensors: Arrays = {}

    def add(
        self,
        name: str,
        op: str,
        models: dict[str, bytes],
        inputs: Arrays,
        outputs: list[Array],
        tolerance: float,
    ) -> None:
        results = {f"y{at}": output for at, output in enumerate(outputs)}
        files = {key: np.frombuffer(model, np.uint8) for key, model in models.items()}
        for key, value in (files | inputs | results).items():
            self.tensors[f"{name}/{key}"] = np.array(value, order="C")
        self.cases.append(
            {
                "name": name,
                "op": op,
                "attrs": {},
                "inputs": list(inputs),
                "params": list(models),
                "outputs": list(results),
                "upstream": {},
                "grads": {},
                "tolerance": {"atol": tolerance, "rtol": tolerance},
            }
        )

    def save(self, family: str) -> None:
        path = Path(__file__).with_name(family)
        lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in self.cases)
        path.with_suffix(".json").write_text(f"[\n{lines}\n]\n")
        peer = {"peer": f"onnxruntime {ort.__version__}"}
        save_file(self.tensors, path.with_suffix(".safetensors"), peer)
        print(f"{len(self.cases)} cases in {family}")
