import pytest
from jupyter_client.manager import start_new_kernel

SET_UP = """
import asyncio, threading
from toolkit import Model, Registry, run, sim

ran, counted = [], threading.Event()

async def count():
    ran.append("count")
    asyncio.get_running_loop().call_later(0.5, counted.set)
    return 4

def hang():
    counted.wait()
    print("hanging", flush=True)
    threading.Event().wait()

tools = Registry([count, hang])
script = [[sim.call("count"), sim.call("hang")], "Done."]
"""


def printed(client, code, hook=lambda message: None):
    output = []

    def collect(message):
        output.append(message["content"].get("text", ""))
        output.extend(message["content"].get("traceback", []))
        hook(message)

    client.execute_interactive(code, output_hook=collect, timeout=120)
    return "".join(output)


@pytest.fixture(scope="module")
def kernel():
    manager, client = start_new_kernel(startup_timeout=120)
    yield manager, client
    client.stop_channels()
    if manager.has_kernel:
        manager.shutdown_kernel(now=True)


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic"])
def test_an_interrupt_in_a_real_kernel_loses_nothing(kernel, api):
    manager, client = kernel

    def interrupt(message):
        if "hanging" in message["content"].get("text", ""):
            manager.interrupt_kernel()

    printed(client, SET_UP + f"model = Model({api!r}, script=script)")
    stopped = printed(client, "chat = run(model, tools, 'Go.')", interrupt)
    assert "KeyboardInterrupt" in stopped
    assert "recover()" in stopped
    resumed = printed(
        client,
        "from toolkit import recover; chat = run(model, tools, recover())\n"
        "print(chat.answer, ran, chat.results[0].content, 'unknown' in chat.results[1].content)",
    )
    assert resumed == "Done. ['count'] 4 True\n"


def test_a_cells_connection_works_and_a_timeout_stops_a_call(kernel):
    cell = """
import re, sqlite3, time
from toolkit import Model, Registry, run, sim
database = sqlite3.connect(":memory:")
def query(): return database.execute("select 4").fetchone()[0]
def sleep(): time.sleep(600)
def match(): re.match(r"(a+)+$", "a" * 64 + "b")
script = [[sim.call("sleep"), sim.call("match"), sim.call("query")], "Done."]
chat = run(Model("anthropic", script=script), Registry([query, sleep, match], timeout=1), "Go.")
print(["was stopped" in result.content for result in chat.results], chat.results[2].content)
"""
    assert printed(kernel[1], cell) == "[True, True, False] 4\n"


def test_an_approval_is_not_used_again_after_a_restart(kernel, tmp_path):
    manager, client = kernel
    set_up = f"""
from toolkit import Model, Registry, Transcript, run, sim
tools, path = Registry(), {str(tmp_path / "paused.json")!r}
@tools.add(approval=True)
def pay(): print("paying")
model = Model("anthropic", script=[sim.call("pay"), "Done."])
"""
    approve = "chat = run(model, tools, Transcript.load(path).approve())"
    printed(client, set_up + "run(model, tools, 'Go.').save(path)")
    assert printed(client, approve) == "paying\n"
    manager.restart_kernel(now=True)
    client.wait_for_ready(120)
    assert printed(client, set_up + approve).startswith("pay already ran")


def test_a_kernel_with_a_hung_tool_exits_when_asked(kernel):
    manager, client = kernel
    hung = "run(Model('anthropic', script=script), tools, 'Go.')"
    tools = "tools = Registry([count, hang], timeout=1, concurrent=True)\n"
    assert "Done." in printed(client, f"{SET_UP}{tools}print({hung}.answer)")
    client.shutdown()
    assert manager.provisioner.process.wait(60) == 0
