import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers import APIS, play

from toolkit import Model, Registry, ToolkitError, run, sim
from toolkit.course import folder as kit

AWKWARD = Path(__file__).with_name("awkward_mcp_server.py")
PODS = kit.ROOT / "data/mcp/pods_server.py"


def ask(tools, tool, /, **arguments):
    model = Model("openai-chat", script=[sim.call(tool, arguments), "Done."])
    return run(model, tools, "Go.")


def result(tools, tool, /, **arguments):
    return ask(tools, tool, **arguments).results[0]


def servers():
    return [p for p in psutil.Process().children() if str(AWKWARD) in p.cmdline()]


@pytest.fixture(scope="module")
def shared():
    tools = Registry()
    with tools.add_mcp(sys.executable, PODS), pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_API_KEY", "FAKE-CANARY-0001")
        # The roundabout path keeps this process apart from those that other tests start.
        command = (sys.executable, AWKWARD.parent / ".." / "tools" / AWKWARD.name)
        with tools.add_mcp(*command, env={"SHELF": "B"}, approval=["die"]) as server:
            patch.undo()
            yield tools, server


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic"])
def test_the_same_loop_runs_a_servers_tool(shared, api):
    call = sim.call("get_pod_status", {"namespace": "default", "name": "worker-5c2a"})
    chat = run(Model(api, script=[call, "It is crashing."]), shared[0], "Is it healthy?")
    assert [(r.content, r.is_error) for r in chat.results] == [("CrashLoopBackOff", False)]


def test_a_name_that_the_apis_refuse_is_mended_and_any_argument_name_works(shared):
    names = [tool.definition.name for tool in shared[0]]
    mended, long = (next(n for n in names if n.startswith(s)) for s in ("text_echo_", "nnn"))
    assert result(shared[0], mended, name="é", self="!").content == "é!"
    assert result(shared[0], "text_echo", name="é").content == "É"
    assert result(shared[0], long).content == "long"


def test_structured_data_that_repeats_the_text_is_not_sent_twice(shared):
    assert result(shared[0], "numbers").content == "1\n2"


def test_the_server_gets_the_variables_given_and_no_key(shared):
    assert result(shared[0], "variable", name="SHELF").content == "B"
    assert result(shared[0], "variable", name="OPENAI_API_KEY").content == "unset"


def test_errors_become_error_results(shared):
    tools, server = shared
    refused, crashed = result(tools, "refuse"), result(tools, "crash")
    assert refused.is_error and "Shelves: A, B." in refused.content
    assert crashed.is_error and "a detail for the log" in server.log
    assert "Invalid arguments for variable" in result(tools, "variable", name=3).content


def test_a_picture_is_sent_as_one(shared):
    sent = result(shared[0], "picture")
    assert (sent.content, [image.media_type for image in sent.images]) == ("A dot.", ["image/png"])


def test_a_guarded_tool_waits_for_approval(shared):
    assert ask(shared[0], "die").status == "needs_approval"
    assert not result(shared[0], "pid").is_error


def test_a_hung_call_times_out_and_a_dead_server_says_so():
    tools = Registry()
    with tools.add_mcp(sys.executable, AWKWARD, timeout=2) as server:
        assert "timed out after 2 s and may still be running" in result(tools, "hang").content
        assert "not started again" in result(tools, "hang").content
        assert not result(tools, "pid").is_error
        for tool in ("die", "pid"):
            assert "MCP server 'awkward' has stopped" in result(tools, tool).content
        assert "last words" in server.log
    assert "has been closed, so pid did not run" in result(tools, "pid").content


def test_running_the_cell_again_leaves_one_server_that_every_registry_reaches():
    first, second = Registry(), Registry()
    for tools in (first, first, second):
        server = tools.add_mcp(sys.executable, AWKWARD, only=["pid"])
    (process,) = servers()
    assert result(first, "pid").content == result(second, "pid").content == str(process.pid)
    assert len(first) == 1
    server.close()
    server.close()
    assert not servers()


def test_adding_a_server_again_is_all_or_nothing():
    tools, other = Registry(), Registry()
    with tools.add_mcp(sys.executable, AWKWARD):
        before = tools.schemas("anthropic"), result(tools, "pid").content
        for registry in (tools, other):
            with pytest.raises(ToolkitError, match="no tool 'dye'"):
                registry.add_mcp(sys.executable, AWKWARD, only=["pid", "dye"])
        assert (tools.schemas("anthropic"), result(tools, "pid").content) == before
        assert (len(other), len(servers())) == (0, 1)
        tools.add_mcp(sys.executable, AWKWARD, only=["pid"], approval=True)
        assert [(tool.definition.name, tool.approval) for tool in tools] == [("pid", True)]
        tools.add_mcp(sys.executable, AWKWARD, only=["pid"], prefix="far_")
        assert [(tool.definition.name, tool.approval) for tool in tools] == [("far_pid", True)]


def test_a_clash_or_a_misspelt_name_stops_the_server():
    def pid() -> int:
        return 0

    tools = Registry([pid])
    with pytest.raises(ToolkitError, match="already belongs"):
        tools.add_mcp(sys.executable, AWKWARD)
    with pytest.raises(ToolkitError, match="no tool 'dye'"):
        Registry().add_mcp(sys.executable, AWKWARD, approval=["dye"])
    assert (len(tools), servers()) == (1, [])
    with tools.add_mcp(sys.executable, AWKWARD, prefix="far_", only="pid"):
        assert result(tools, "far_pid").content != result(tools, "pid").content


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["python server.py"], "each argument separately"),
        ([[sys.executable, "server.py"]], "word by word"),
        ([sys.executable, "-c", "import no_such_module"], "No module named 'no_such_module'"),
        ([sys.executable, "-c", "pass"], "before listing its tools"),
    ],
)
def test_a_server_that_cannot_start_says_why(command, said):
    with pytest.raises(ToolkitError, match=said):
        Registry().add_mcp(*command)


def test_a_silent_program_is_given_up_on_and_stopped():
    before = set(psutil.Process().children())
    with pytest.raises(ToolkitError, match="was silent"):
        Registry().add_mcp(sys.executable, "-c", "import time; time.sleep(600)", start_timeout=1)
    assert set(psutil.Process().children()) == before


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)"])
def test_the_server_ends_with_its_owner(ending):
    script = (
        "import os, sys, psutil; from toolkit import Registry\n"
        f"Registry().add_mcp(sys.executable, {str(AWKWARD)!r})\n"
        f"print(psutil.Process().children()[0].pid, flush=True); {ending}"
    )
    owner = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (owner.returncode, owner.stderr) == (0, b"")
    try:
        server = psutil.Process(int(owner.stdout))
    except psutil.NoSuchProcess:
        return
    for left in psutil.wait_procs([server], timeout=20)[1]:
        assert left.status() == psutil.STATUS_ZOMBIE


TOKEN = "FAKE-CANARY-MCP-0001"
SIGNED_IN = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def remote():
    command = [sys.executable, Path(__file__).with_name("http_mcp_server.py"), TOKEN]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}/mcp", process
        process.kill()


def test_a_server_over_http(remote, capsys):
    tools = Registry()
    with tools.add_mcp(remote[0], headers=SIGNED_IN) as server:
        assert (server.name, len(server.listed)) == ("harbour", 6)
        assert result(tools, "boats").content == 'Found 2 boats.\n{"boats":["Ada","Bo"]}'
        assert result(tools, "token").content.startswith("[key removed]")
        assert "odd ran, but" in result(tools, "odd").content
        for api in APIS:
            assert play(api, tools, sim.call("boats"), "Done.").answer == "Done."
    notices = capsys.readouterr().out
    assert "'typo' is left out" in notices and "'either' is left out on Messages" in notices
    assert "tags" in [tool["name"] for tool in tools.schemas("anthropic")]


def test_a_refused_token_and_a_server_that_goes_away(remote):
    url, process = remote
    tools = Registry()
    with pytest.raises(ToolkitError, match=r"refused the token \(HTTP 401\).*headers="):
        tools.add_mcp(url, headers={"Authorization": "Bearer wrong"})
    with tools.add_mcp(url, headers=SIGNED_IN, only=["boats"]):
        process.kill()
        process.wait()
        assert "'harbour' has stopped" in result(tools, "boats").content
        with pytest.raises(ToolkitError, match="is running at that address"):
            tools.add_mcp(url, headers=SIGNED_IN)


def test_servers_with_other_settings_and_other_registries_are_left_alone():
    tools, other = Registry(), Registry()
    command = (sys.executable, AWKWARD)
    with tools.add_mcp(*command, env={"SHELF": "A"}, prefix="a_", only=["variable"]):
        with tools.add_mcp(*command, env={"SHELF": "B"}, prefix="b_", only=["variable"]):
            pass
        with other.add_mcp(*command, env={"SHELF": "A"}):
            pass
        with pytest.raises(ToolkitError, match="timeout"):
            tools.add_mcp(*command, env={"SHELF": "A"}, timeout=0)
        assert result(tools, "a_variable", name="SHELF").content == "A"
    assert not servers()


@pytest.mark.parametrize("words", [["--api-key", TOKEN], [f"--token={TOKEN}"]])
def test_a_key_on_the_command_line_is_not_shown(words):
    with pytest.raises(ToolkitError, match="key removed") as caught:
        Registry().add_mcp(sys.executable, "-c", "pass", *words)
    assert TOKEN not in str(caught.value)
