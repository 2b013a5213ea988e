"""Threads, `fork`, Ctrl-C and progress."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import sinew_gnn as sinew

posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs fork, signals or a pseudo-terminal")
# Only a hang reaches this.
TIMEOUT = 300
ENDLESS = "effort='quick', epochs=10**9, patience=10**9, baselines=False"


@pytest.fixture(scope="module")
def large(model):
    """Predicts on a graph that is large enough to be worked on by several threads."""
    rng = np.random.default_rng(0)
    edges = pd.DataFrame({"from": rng.integers(0, 5000, 30000), "to": rng.integers(0, 5000, 30000)})
    nodes = pd.DataFrame({"user": range(5000), "age": rng.normal(44, 7, 5000), "plan": "free"})
    return lambda threads: model.predict(edges, nodes=nodes, threads=threads, quiet=True).p_1.tolist()


def test_several_threads_get_the_same_bits_at_once(large, calls, users, churn, model, saved):
    with ThreadPoolExecutor(4) as pool:
        trained = [pool.submit(sinew.train, calls, nodes=users, **churn) for _ in range(2)]
        assert list(pool.map(large, [1, 2, 2, 3])) == [large(None)] * 4
    assert [saved(it.result()) for it in trained] == [saved(model)] * 2


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_of_fork_has_threads_of_its_own(large):
    expected = [large(threads) for threads in (None, 2)]
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: sys.exit([large(threads) for threads in (None, 2)] != expected), daemon=True)
    child.start()
    child.join(TIMEOUT)
    assert child.exitcode == 0


@posix_only
def test_the_workers_of_a_data_loader_can_predict(large):
    data = pytest.importorskip("torch.utils.data")
    expected = large(2)
    loader = data.DataLoader(
        [2, 2], batch_size=None, collate_fn=large, num_workers=2, multiprocessing_context="fork", timeout=TIMEOUT
    )
    assert list(loader) == [expected] * 2


@posix_only
def test_python_runs_while_a_call_waits_for_its_data(tmp_path):
    os.mkfifo(tmp_path / "edges.csv")
    # Opening a pipe waits for the other end, so if the call held the GIL, neither thread could go on.
    writer = threading.Timer(0.2, (tmp_path / "edges.csv").write_text, ["from,to\n1,2\n"])
    writer.start()
    assert sinew.info(tmp_path / "edges.csv").edges == 1


def interrupted(*command):
    """Sends Ctrl-C once the training has begun, and returns the exit status and the rest of standard error."""
    with subprocess.Popen([sys.executable, *command], stderr=subprocess.PIPE, text=True) as child:
        try:
            assert any(line.startswith("Training") for line in child.stderr)
            child.send_signal(signal.SIGINT)
            return child.wait(TIMEOUT), child.stderr.read()
        finally:
            child.kill()


@posix_only
def test_ctrl_c_raises_keyboard_interrupt_and_leaves_a_checkpoint(tmp_path):
    checkpoint = tmp_path / "state.sinew"
    script = f"""
import signal, sinew_gnn as sinew
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
try:
    sinew.train("karate", checkpoint={str(checkpoint)!r}, {ENDLESS})
except KeyboardInterrupt:
    assert sinew.info({str(checkpoint)!r}).holds == "TrainingCheckpoint"
    sinew.train("karate", effort="quick", epochs=2, baselines=False)
    raise SystemExit(42)
"""
    assert interrupted("-c", script)[0] == 42


@posix_only
def test_ctrl_c_ends_the_command_as_it_ends_the_program():
    endless = ["--effort", "quick", "--epochs", "1000000000", "--patience", "1000000000"]
    status, message = interrupted("-m", "sinew_gnn", "train", "karate", *endless)
    assert status == 130
    assert "interrupted in epoch" in message
    assert "Traceback" not in message


@pytest.fixture
def loud(quick, recwarn):
    return lambda: sinew.train("karate", **{**quick, "quiet": False})


def test_a_terminal_gets_a_bar_that_is_cleared(loud, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    loud()
    first, *_, last, end = capsys.readouterr().err.split("\r")
    assert first.startswith("Training") and "] epoch 1" in first
    assert (last.strip(), end) == ("", "")


def test_a_log_gets_lines_and_quiet_gets_none(loud, quick, capsys):
    sinew.train("karate", **quick)
    assert capsys.readouterr() == ("", "")
    loud()
    assert capsys.readouterr().err.startswith("Training")


def test_a_notebook_gets_one_output_that_is_updated(loud, monkeypatch):
    shown = []
    handle = types.SimpleNamespace(update=lambda content, raw: shown.append(content["text/plain"]))

    def display(content, raw, display_id):
        assert not shown
        handle.update(content, raw)
        return handle

    shell = types.SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=display))
    loud()
    assert shown[0].startswith("Training") and shown[-1] == ""
