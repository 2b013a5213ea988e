"""Small data to test with, and the `sinew` command to compare with."""

import importlib.util
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import sinew_gnn as sinew

if importlib.util.find_spec("torch"):
    import torch

    # PyG 2.8 cannot be imported without this function, which PyTorch 2.16 has removed.
    if not hasattr(torch.jit, "script"):
        torch.jit.script = lambda unchanged: unchanged

# Past 2**53, where floats cannot tell neighbouring ids apart.
FIRST_ID = 2**62 + 1
NUM_USERS = 120


@pytest.fixture(scope="session")
def quick():
    """Keywords for one short training."""
    return {"effort": "quick", "epochs": 12, "hidden": 8, "baselines": False, "quiet": True}


@pytest.fixture(scope="session")
def users():
    rng = np.random.default_rng(0)
    churned = np.arange(NUM_USERS) % 2
    return pd.DataFrame(
        {
            "user": FIRST_ID + np.arange(NUM_USERS),
            "age": np.round(40 + 8 * churned + 6 * rng.standard_normal(NUM_USERS), 2),
            "plan": rng.choice(["free", "plus", "team"], NUM_USERS),
            "churned": churned,
        }
    )


@pytest.fixture(scope="session")
def calls():
    """Users call those who churn as they do."""
    rng = np.random.default_rng(1)
    callers = np.repeat(np.arange(NUM_USERS), 4)
    called = (callers + 2 * rng.integers(1, 20, len(callers))) % NUM_USERS
    return pd.DataFrame(
        {"from": FIRST_ID + callers, "to": FIRST_ID + called, "minutes": rng.integers(1, 60, len(called))}
    )


@pytest.fixture(scope="session")
def churn(quick):
    return {"label": "churned", "numeric": ["age"], "categorical": ["plan"], **quick}


@pytest.fixture(scope="session")
def model(calls, users, churn):
    return sinew.train(calls, nodes=users, **churn)


@pytest.fixture(scope="session")
def program():
    """Runs the `sinew` command that the package brings."""

    def run(*words, status=0):
        command = [sys.executable, "-m", "sinew_gnn", *map(os.fspath, words)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def saved(tmp_path):
    """The bytes of a model's file."""

    def save(model):
        model.save(tmp_path / "saved.sinew")
        return (tmp_path / "saved.sinew").read_bytes()

    return save
