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


def test_a_kernel_with_a_hung_tool_exits_when_asked(kernel):
    manager, client = kernel
    hung = "run(Model('anthropic', script=script), Registry([count, hang], timeout=1), 'Go.')"
    assert "Done." in printed(client, f"{SET_UP}print({hung}.answer)")
    client.shutdown()
    assert manager.provisioner.process.wait(60) == 0
