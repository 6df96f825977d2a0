import importlib.util
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def example(monkeypatch):
    """Imports `examples/NAME/agent.py`, with every framework's tracing off."""
    for variable in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(variable, "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")

    def load(name):
        spec = importlib.util.spec_from_file_location("example", EXAMPLES / name / "agent.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "example", module)
        spec.loader.exec_module(module)
        module.FOLDER = EXAMPLES / name
        return module

    return load
