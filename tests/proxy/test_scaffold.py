from hypothesis import example, given, settings
from hypothesis import strategies as st
from mcp import types

from pursuant import Actor, Policy
from pursuant.proxy.scaffold import project_files
from pursuant.templates import write_project

NAMES = st.text(min_size=1, max_size=12).filter(lambda name: name.strip() and name != "<<")


def load(folder, tools):
    write_project(folder, project_files(tools))
    return Policy.load(folder)


@settings(max_examples=25)
@given(name=NAMES, argument=NAMES, description=st.text(), reads=st.booleans())
@example(name="x\npass: [x]", argument="a?", description="\npass: [x]", reads=True)
@example(name="null", argument="1", description="\u2028pass: [null]", reads=False)
@example(name="#", argument="a?", description="", reads=False)
def test_a_servers_text_never_lets_a_tool_run(tmp_path_factory, name, argument, description, reads):
    tool = types.Tool(
        name=name,
        description=description,
        input_schema={"type": "object", "properties": {argument: {"type": ["integer", "null"]}}},
        annotations=types.ToolAnnotations(read_only_hint=reads),
    )
    policy = load(tmp_path_factory.mktemp("project"), [tool])
    verdict = policy.decide(name, {argument: 1}, actor=Actor("agent"))
    assert verdict.reason == ("unknown_action" if reads else "approval")


def test_a_server_with_no_tools_gives_a_project_that_loads(tmp_path):
    assert load(tmp_path, []).decide("refund", actor=Actor("agent")).verdict == "refuse"
