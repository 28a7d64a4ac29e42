import subprocess
import sys
import textwrap

import pytest
from hypothesis import HealthCheck, settings

from knn_search import index, routes

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(params=["numpy", "compiled"])
def route(request, monkeypatch):
    """Run a test with and without numba, whatever earlier tests have loaded."""
    monkeypatch.setattr(routes, "PATIENCE", float("inf") if request.param == "numpy" else 0)
    monkeypatch.setattr(routes, "_numpy_seconds", 0.0)
    if request.param == "compiled":
        monkeypatch.setattr(index, "TINY_PAIRS", 0)
        monkeypatch.setattr(routes, "Shortlist", None)  # so only compiled code can answer
    else:
        monkeypatch.setattr(routes, "use_compiled", None)


@pytest.fixture
def spy(monkeypatch):
    """Record the positional arguments of each call to a function or method."""

    def watch(owner, name):
        calls, real = [], getattr(owner, name)

        def recording(*arguments, **options):
            calls.append(arguments)
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, recording)
        return calls

    return watch


@pytest.fixture
def python():
    """Run a program in a new process and return what it prints."""

    def run(program, **options):
        command = [sys.executable, "-c", textwrap.dedent(program)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
