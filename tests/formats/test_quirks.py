"""What compatible servers, and the services on a bad day, really send."""

import itertools
import json

import anthropic
import httpx2
import openai
import pytest
from helpers import client_for, completion, every_api, serving

from toolkit import Model, Registry, ToolkitError, run


def echo(word: str = "none"):
    return word


TOOLS = Registry([echo])
DONE = completion(content="Done.")


def call(arguments='{"word": "a"}', name="echo", **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


def chunks(*deltas, finish="stop"):
    events = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    return [{"choices": []}, *events, {"choices": [{"delta": {}, "finish_reason": finish}]}]


def talk(*replies, api="openai-chat"):
    handler = serving(*replies)
    model = Model(
        api, "local", client=client_for(api, handler), stream=isinstance(replies[0], list)
    )
    return run(model, TOOLS, "Go."), handler.requests


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ({"tool_calls": [call(id="c1", type="function")]}, ["a"]),
        ({"tool_calls": [call({"word": "a"}, id="")]}, ["a"]),
        ({"tool_calls": [call("", id="c1"), {"function": {"name": "echo"}}]}, ["none", "none"]),
        ({"function_call": call()["function"]}, ["a"]),
        ({"tool_calls": [call(id="c1", custom={"name": "", "input": ""})]}, ["a"]),
        ({"tool_calls": [], "content": "Done."}, []),
        ({"function_call": {"name": "", "arguments": ""}, "content": "Done."}, []),
    ],
)
@pytest.mark.parametrize("finish", ["stop", "tool_calls", None])
def test_the_content_decides_whatever_the_finish_label(message, words, finish):
    chat, requests = talk(completion(finish, **message), DONE)
    assert ([r.content for r in chat.results], chat.answer) == (words, "Done.")
    for sent in chat.messages[1].get("tool_calls", []):
        assert (bool(sent["id"]), sent["type"]) == (True, "function")
        assert isinstance(sent["function"]["arguments"], str)


A, B = '{"word": "a"}', '{"word": "b"}'


@pytest.mark.parametrize(
    "pieces",
    [
        [call(A, id="1"), call(B, id="2")],
        [call(A, id="1", index=0), call(B, id="2", index=0)],
        [call(A, id=""), call(B, id="")],
        [call(A[:4], id="1"), call(A[4:], None), call(A, id="1"), call(B, id="2"), call(B, id="2")],
        [call("", id="1", index=0), call(A, None, id="x", index=0), call(B, id="2", index=1)],
        [call(A, id="1", index=0), call(B, id="1", index=1)],
        [call({"word": "a"}, index=0), call({"word": "b"}, index=0)],
        [call(A[:4], id="1"), call(A[4:], None), call(B[:4], id="2"), call(B[4:], id="2")],
        [
            call(A[:4], id="1", index=0),
            call(B[:4], id="2", index=1),
            call(A[4:], "", id="", index=0),
            call(B[4:], None, id="2", index=1),
        ],
    ],
)
def test_streamed_calls_stay_apart(pieces):
    chat, _ = talk(chunks(*({"tool_calls": [p]} for p in pieces)), chunks({"content": "Done."}))
    assert [r.content for r in chat.results] == ["a", "b"]


@pytest.mark.parametrize(("head", "tail"), [("}", "{"), ("\ud83d", "\ude00")])
def test_a_value_may_be_split_anywhere(head, tail):
    pieces = [call('{"word": "' + head, id="1", index=0), call(tail + '"}', id="1", index=0)]
    chat, _ = talk(chunks(*({"tool_calls": [p]} for p in pieces)), chunks({"content": "Done."}))
    assert [r.content for r in chat.results] == [json.loads(json.dumps(head + tail))]


@pytest.mark.parametrize("finish", ["length", "max_tokens"])
def test_a_later_stop_does_not_undo_a_cut(finish):
    chat, _ = talk(chunks({"tool_calls": [call(id="1")]}, finish=finish) + chunks())
    assert (chat.status, "not run" in chat.results[0].content) == ("cut_off", True)


def test_a_whole_body_where_a_stream_was_asked_for():
    def ask(body):
        model = Model("openai-chat", client=client_for("openai-chat", serving(body)), stream=True)
        return run(model, TOOLS, "Go.")

    assert ask(DONE).answer == "Done."
    with pytest.raises(ToolkitError, match="base URL"):
        ask(httpx2.Response(200, html="<html>Sign in to the wifi</html>"))


def test_vendor_fields_go_back_unchanged():
    signed = call(id="c1", type="function", extra_content={"google": {"thought_signature": "s"}})
    details = [{"type": "reasoning.encrypted", "data": "x"}]
    message = {"content": None, "reasoning_content": "Hm, so.", "reasoning_details": details}
    expected = {"role": "assistant", **message, "tool_calls": [signed]}
    streamed = chunks(
        {"role": "assistant", "reasoning_content": "Hm,"},
        {"role": "assistant", "reasoning_content": " so.", "reasoning_details": details},
        {"tool_calls": [signed]},
    )
    for replies in ([completion(**expected), DONE], [streamed, chunks({"content": "Done."})]):
        assert talk(*replies)[1][1]["messages"][1] == expected


def test_an_error_finish_runs_nothing():
    chat, _ = talk(completion("error", tool_calls=[call(id="c1")]))
    assert (chat.status, chat.results[0].is_error) == ("cut_off", True)


def test_an_error_inside_a_stream_is_raised():
    with pytest.raises(openai.APIError, match="Overloaded") as caught:
        talk([chunks({"tool_calls": [call(id="c1")]})[1], {"error": {"message": "Overloaded"}}])
    assert caught.value.transcript.calls == []


def test_a_web_page_is_no_reply():
    with pytest.raises(ToolkitError, match="base URL"):
        talk(httpx2.Response(200, text="<html>Sign in to the wifi</html>"))


def message(stop_reason, *content):
    return {"content": list(content), "stop_reason": stop_reason}


USE = {"type": "tool_use", "id": "c1", "name": "echo", "input": {"word": "a"}}
TEXT = {"type": "text", "text": "Done."}


@pytest.mark.parametrize(
    ("reply", "status", "calls"),
    [
        (message("schema_enforcement_failed", USE), "cut_off", 0),
        (message("model_context_window_exceeded", USE), "cut_off", 1),
        (message("not_invented_yet", USE), "cut_off", 1),
        (message("refusal", USE), "refused", 1),
        (message("max_tokens", {"type": "thinking", "thinking": "Hm"}), "cut_off", 0),
        (message("end_turn"), "answered", 0),
    ],
)
def test_anthropic_endings(reply, status, calls):
    chat, _ = talk(reply, api="anthropic")
    assert (chat.status, len(chat.calls), len(chat.messages)) == (status, calls, 1 + 2 * calls)
    assert all("not run" in result.content for result in chat.results)
    with pytest.raises(ToolkitError, match="no answer"):
        _ = chat.answer


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("anthropic", {"content": None, "stop_reason": "max_tokens"}),
        ("openai-responses", {"output": None, "status": "incomplete"}),
    ],
)
def test_null_for_an_empty_list_is_still_a_reply(api, reply):
    assert talk(reply, api=api)[0].status == "cut_off"


@pytest.mark.parametrize(("used", "status"), [(11, "answered"), (12, "cut_off"), (99, "answered")])
def test_a_completed_reply_that_stops_right_at_the_limit_was_cut(used, status):
    said = {"type": "message", "role": "assistant", "content": "Once upon a"}
    reply = {"status": "completed", "output": [said], "max_output_tokens": 12}
    chat, _ = talk(reply | {"usage": {"output_tokens": used}}, api="openai-responses")
    assert chat.status == status


def test_a_paused_turn_is_sent_back():
    search = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}}
    chat, requests = talk(message("pause_turn", search), message("end_turn", TEXT), api="anthropic")
    assert requests[1]["messages"][1]["content"] == [search]
    assert chat.answer == "Done."


def test_a_stream_that_ends_inside_the_arguments():
    start = {"type": "content_block_start", "index": 0, "content_block": USE | {"input": {}}}
    delta = {"type": "input_json_delta", "partial_json": '{"word":"a","qty":12'}
    events = [start, {"type": "content_block_delta", "index": 0, "delta": delta}]
    chat, _ = talk(events, api="anthropic")
    assert (chat.status, chat.calls[0].arguments) == ("cut_off", delta["partial_json"])
    with pytest.raises(json.JSONDecodeError):
        json.loads(chat.calls[0].arguments)


def results_of(*pieces):
    chat, _ = talk(chunks(*({"tool_calls": [p]} for p in pieces)), chunks({"content": "Done."}))
    return [(c.name, r.content) for c, r in zip(chat.calls, chat.results, strict=True)]


@pytest.mark.parametrize(
    "pieces",
    [
        [call("", "ec", id="1", index=0), call(A, "ho", index=0)],
        [call("", "ec", id="1"), call("", "ho", id="1"), call(A, None)],
        [call(A[:4], "ec", id="1", index=0), call(A[4:], "ho", index=0)],
        [call("", "ec", id="1", index=0), call(A, "echo", index=0)],
        [call(A, id="1", index=0), call(A, id="1", index=1)],
        [call("{}", id="1", index=0), call(A, id="1", index=0)],
        [call(A, "ec", id="1", index=0), call("", "ho", index=0)],
        [call(A, id="1", index=0), call(A, id="1")],
        [call(A, id="1", index=0), call(A.replace(" ", ""), id="1", index=0)],
        [call(A, id="1", index=0), call(A, None, id="1", index=0)],
        [call(A, id="1", index=0), call(A[:4], id="1", index=1), call(A[4:], None, index=1)],
    ],
)
def test_one_call_in_pieces_or_sent_again_is_one_call(pieces):
    assert results_of(*pieces) == [("echo", "a")]


def test_a_call_that_is_streamed_again_runs_once_on_the_other_formats():
    blocks = [{"type": "content_block_start", "index": n, "content_block": USE} for n in (0, 1)]
    stop = {"type": "message_delta", "delta": {"stop_reason": "tool_use"}}
    assert len(talk([*blocks, stop], [stop], api="anthropic")[0].results) == 1
    item = {"type": "function_call", "call_id": "c1", "name": "echo", "arguments": A}
    done = [{"type": "response.completed", "response": {"output": o}} for o in ([item] * 2, [])]
    assert len(talk(done[:1], done[1:], api="openai-responses")[0].results) == 1


def test_the_pieces_of_a_reasoning_detail_are_joined():
    pieces = [{"text": "Hm,"}, {"text": " so."}, {"signature": "s"}]
    detail = {"type": "reasoning.text", "index": 0}
    chat, _ = talk(chunks(*({"reasoning_details": [detail | p], "content": "."} for p in pieces)))
    assert chat.messages[1]["reasoning_details"] == [detail | {"text": "Hm, so.", "signature": "s"}]


OPENINGS = {
    "openai-chat": chunks({"content": "It is"})[:2],
    "openai-responses": [
        {"type": "response.output_item.added", "item": {"type": "message", "role": "assistant"}},
        {"type": "response.output_text.delta", "delta": "It is"},
    ],
    "anthropic": [{"type": "content_block_start", "content_block": TEXT | {"text": "It is"}}],
}


def streaming(api, rest, kind="text/event-stream", **options):
    def body():
        for event in OPENINGS[api]:
            yield f"event: {event.get('type', 'message')}\ndata: {json.dumps(event)}\n\n".encode()
        yield from rest()

    response = httpx2.Response(200, content=body(), headers={"content-type": kind})
    model = Model(api, client=client_for(api, serving(response)), stream=True, **options)
    return run(model, TOOLS, "Go.")


@every_api
def test_a_connection_that_breaks_mid_stream_keeps_what_came(api):
    def rest():
        raise httpx2.ReadError("reset")

    chat = streaming(api, rest)
    assert (chat.status, chat.turns[-1].text) == ("cut_off", "It is")


@every_api
@pytest.mark.parametrize("data", [b"{oops", '{"a": "é"}'.encode("latin-1")])
def test_an_event_that_is_not_json_is_named(api, data):
    with pytest.raises(ToolkitError, match="event.*not JSON") as caught:
        streaming(api, lambda: [b"event: message_delta\ndata: %b\n\n" % data])
    assert "It is" in str(caught.value.transcript.exchanges[-1].reply)


@every_api
def test_pings_do_not_put_off_the_timeout(api):
    ping = b'event: ping\ndata: {"type": "ping"}\n\n' if api == "anthropic" else b": ping\n\n"
    with pytest.raises((openai.APITimeoutError, anthropic.APITimeoutError)):
        streaming(api, lambda: itertools.repeat(ping), timeout=0.2)


def test_a_stream_with_bedrocks_content_type_is_not_read_whole_first():
    order = []

    def rest():
        order.append("end")
        return []

    kind = "application/vnd.amazon.eventstream"
    streaming("openai-chat", rest, kind, on_fragment=lambda fragment: order.append(fragment.text))
    assert order == ["It is", "end"]


@pytest.mark.parametrize("stream", [False, True])
def test_an_unknown_finish_reason_runs_nothing(stream):
    said = {"tool_calls": [call(id="c1")]}
    chat, _ = talk(
        chunks(said, finish="new_reason") if stream else completion("new_reason", **said)
    )
    assert (chat.status, "not run" in chat.results[0].content) == ("cut_off", True)
    with pytest.raises(ToolkitError, match="new_reason"):
        _ = chat.answer


def replies(word):
    arguments = json.dumps({"word": word}, ensure_ascii=False)
    item = {"type": "function_call", "call_id": "c1", "name": "echo", "arguments": arguments}
    said = {"type": "message", "role": "assistant", "content": word}
    return {
        "openai-chat": (completion(tool_calls=[call(arguments)]), completion(content=word)),
        "openai-responses": ({"output": [item]}, {"output": [said]}),
        "anthropic": (
            message("tool_use", USE | {"input": {"word": word}}),
            message("end_turn", TEXT | {"text": word}),
        ),
    }


@every_api
def test_no_call_runs_on_garbled_text(api):
    latin = json.dumps(replies("Malmö")[api][0], ensure_ascii=False).encode("latin-1")
    with pytest.raises(ToolkitError, match="not UTF-8"):
        talk(httpx2.Response(200, content=latin), api=api)
    chat, _ = talk(httpx2.Response(200, text=json.dumps(replies("a\ud83d")[api][0])), api=api)
    assert (chat.status, "not run" in chat.results[0].content) == ("cut_off", True)


@every_api
def test_a_reply_with_a_lone_surrogate_or_a_byte_order_mark_is_read(api):
    body = json.dumps(replies("a\ud83d")[api][1]).encode("utf-8-sig")
    assert talk(httpx2.Response(200, content=body), api=api)[0].answer == "a\ufffd"


@every_api
def test_an_interrupt_in_the_callback_keeps_what_came(api):
    def interrupt(fragment):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        run(Model(api, script=["Once upon a time."], on_fragment=interrupt), TOOLS, "Go.")
    assert "Once" in str(caught.value.transcript.exchanges[-1].reply)


@pytest.mark.parametrize("finish", ["eos", "end_turn", "STOP"])
def test_another_word_for_stop_ends_an_answer(finish):
    assert talk(completion(finish, content="Done."))[0].answer == "Done."
