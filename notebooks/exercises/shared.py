"""What several lessons' checks use: readers of results, and a client that keeps its requests."""

import json
import re
import threading

from toolkit import sim
from toolkit.course import Wrong, expect
from toolkit.formats.jsontext import dicts

# For `Exercise(imports=...)`, where a check needs only one SDK.
OPENAI = ("openai.resources.chat",)
ANTHROPIC = ("anthropic.resources",)
MOST_REQUESTS = 20


class StationError(Exception):
    """A failure that no learner could have listed by name."""


def attempt(work, *arguments):
    """What the work returns, or the exception that it raises."""
    try:
        return work(*arguments)
    except NotImplementedError:
        raise
    except Exception as error:
        return error


def expect_of(outcome, condition, mistake):
    """As `expect`. If `outcome` is the learner's exception, the card shows that too."""
    if not condition:
        raise Wrong(mistake) from outcome if isinstance(outcome, BaseException) else None


def made_up(pick, prefix=""):
    """A word that no answer could have listed. `pick` is a seeded `Random`."""
    return prefix + "".join(pick.choices("bcdfghjkmnpqrstvwxz", k=6))


def scripted_client(script, endings=None):
    """An OpenAI client on the simulator, and a list that gains the body of each request.

    `endings` maps a request's number, from 1, to the `finish_reason` that its reply should have.
    A request that the service refuses fails the case, even if the work would catch the error.
    """
    import httpx2
    import openai

    simulator = sim.openai_client(script)
    requests = []
    one_at_a_time = threading.Lock()

    def answer(request):
        path = request.url.path.removeprefix("/v1")
        expect(path == "/chat/completions", "Use Chat Completions: `client.chat.completions`.")
        with one_at_a_time:
            requests.append(json.loads(request.read()))
            endless = f"It sent {MOST_REQUESTS} requests and had not stopped. Limit the rounds."
            expect(len(requests) < MOST_REQUESTS, endless)
            try:
                reply = simulator.post(path, body=requests[-1], cast_to=httpx2.Response)
            except openai.APIStatusError as error:
                raise Wrong(_refused(requests[-1])) from error
            ending = (endings or {}).get(len(requests))
        content = reply.read().decode()
        if ending:
            content = re.sub(r'("finish_reason": ?)"\w+"', rf'\1"{ending}"', content)
        kind = {"content-type": reply.headers["content-type"]}
        return httpx2.Response(200, headers=kind, content=content.encode())

    http_client = httpx2.Client(transport=httpx2.MockTransport(answer), trust_env=False)
    return simulator.with_options(http_client=http_client), requests


def _refused(request):
    messages = dicts(request.get("messages"))
    results = [message for message in messages if message.get("role") == "tool"]
    if results and not any(message.get("tool_calls") for message in messages):
        return "The results went out without their calls. Append `choice.message`, whole, first."
    for result in results:
        read_tool_message(result)
    return "A request was refused."


def results_sent(requests, number, question, call_ids):
    """The text by id of the results in a request, which has to hold the whole history."""
    messages = requests[number - 1]["messages"]
    asked = [text_of(message["content"]) for message in messages if message["role"] == "user"]
    expect(question in " ".join(asked), f"Request {number} does not hold the user's `question`.")
    results = dict(read_tool_message(one) for one in messages if one["role"] == "tool")
    for call_id in call_ids:
        expect(
            call_id in results,
            f"Request {number} has no result for the call `{call_id}`. "
            "Send the whole history each time, with every call and its result.",
        )
    return results


def strings_in(value):
    """Every text in a schema: the values that it could let through on purpose."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [text for part in value for text in strings_in(part)]
    return [value] if isinstance(value, str) else []


def chat_call(call_id, name, arguments):
    """One item of `message.tool_calls`, as the SDK gives it."""
    from openai.types.chat import ChatCompletionMessageFunctionToolCall

    function = {"name": name, "arguments": arguments}
    return ChatCompletionMessageFunctionToolCall(id=call_id, type="function", function=function)


def read_tool_message(message):
    """The id and the text of a Chat Completions result."""
    expect(isinstance(message, dict), f"A result is a dict, and this is {message!r:.80}.")
    expect(message.get("role") == "tool", "On Chat Completions a result has the role `tool`.")
    expect("tool_call_id" in message, "Quote the call's id as `tool_call_id`.")
    return message["tool_call_id"], text_of(message.get("content"))


def read_result_block(block):
    """The id and the text of an Anthropic result."""
    is_result = isinstance(block, dict) and block.get("type") == "tool_result"
    expect(is_result, f'A result is a dict with `"type": "tool_result"`, not {block!r:.80}.')
    expect("tool_use_id" in block, "Quote the call's id as `tool_use_id`.")
    text = text_of(block.get("content"))
    for key in block.keys() - {"type", "tool_use_id", "content", "is_error", "cache_control"}:
        is_status = key == "status" and block[key] in ("completed", "failed")
        expect(is_status, f"A `tool_result` has no key `{key}`. An error is marked by `is_error`.")
    expect(not {"status", "is_error"} <= block.keys(), "Send `is_error` or `status`, not both.")
    flag = block.get("is_error", False)
    expect(isinstance(flag, bool), f"`is_error` has to be `True` or `False`, and it is {flag!r}.")
    return block["tool_use_id"], text


def is_error(block):
    return block.get("is_error") is True or block.get("status") == "failed"


def read_result_message(message):
    """The results in an Anthropic message that reports no failure. Text may follow them."""
    expect(isinstance(message, dict), "Write one message: a dict with `role` and `content`.")
    expect(message.get("role") == "user", "Anthropic takes results in a `user` message.")
    blocks = message.get("content")
    expect(isinstance(blocks, list | tuple) and blocks, "`content` has to be a list of blocks.")
    for key in message.keys() - {"role", "content"}:
        raise Wrong(f"A message has only `role` and `content`. The service refuses `{key}`.")
    blocks = list(blocks)
    while len(blocks) > 1 and _is_text(blocks[-1]):
        expect(blocks.pop()["text"].strip(), "The service refuses a text block that is empty.")
    expect(len(blocks) == 1 or not any(map(_is_text, blocks)), "Results come before any text.")
    results = [read_result_block(block) for block in blocks]
    expect(not any(map(is_error, blocks)), "The lookup worked, so do not set `is_error`.")
    return results


def text_of(content):
    """A result's content, which is text or a list of text parts."""
    if isinstance(content, str):
        return content
    advice = "`json.dumps` turns other values into text."
    if isinstance(content, BaseException):
        advice = "That is the exception itself: `str(error)` gives its message."
    expect(
        isinstance(content, list) and all(map(_is_text, content)),
        f"A result's `content` has to be text, and this is {content!r:.80}. {advice}",
    )
    return "\n".join(part["text"] for part in content)


def carries(text, output):
    """Whether a result's text is this output: as it is, or as JSON."""
    try:
        return text == output or json.loads(text) == output
    except ValueError:
        return False


def _is_text(part):
    return (
        isinstance(part, dict) and part.get("type") == "text" and isinstance(part.get("text"), str)
    )
