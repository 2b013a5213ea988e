"""Training and predicting on another device than the CPU."""

import os

import numpy as np
import pytest

import sinew_gnn as sinew

DEVICE = os.environ.get("SINEW_TEST_DEVICE")


@pytest.mark.skipif(DEVICE is None, reason="SINEW_TEST_DEVICE names no device")
def test_a_model_trains_on_a_device_and_predicts_alike_on_the_cpu(calls, users, churn):
    model = sinew.train(calls, nodes=users, device=DEVICE, **churn)
    assert model.report.device["name"] != "cpu"
    scores = [model.evaluate(calls, nodes=users, device=device) for device in (None, "cpu")]
    assert [score.device["name"] for score in scores] == [model.report.device["name"], "cpu"]
    there, here = (model.predict(calls, nodes=users, device=device).iloc[:, -1] for device in (DEVICE, "cpu"))
    np.testing.assert_allclose(there, here, atol=1e-4)


def test_an_unknown_device_names_the_keyword(model, calls, users):
    with pytest.raises(ValueError, match="device"):
        model.predict(calls, nodes=users, device="cuda")
