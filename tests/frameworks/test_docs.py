import re
import textwrap

from tests.frameworks.conftest import EXAMPLES


def test_the_manual_shows_the_code_that_is_tested():
    page = (EXAMPLES.parent / "docs" / "frameworks.md").read_text(encoding="utf-8")
    graph, agents = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert textwrap.indent(graph, "    ") in (EXAMPLES / "langgraph/agent.py").read_text()
    assert agents in (EXAMPLES / "openai-agents/agent.py").read_text()
