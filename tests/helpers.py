import json

import httpx2
import pytest

from toolkit import Model, check, run, sim

APIS = ["openai-chat", "openai-responses", "anthropic"]
every_api = pytest.mark.parametrize("api", APIS)


def play(api, tools, *script, **options):
    """Run a script to its end, and insist that the service would accept every request."""
    chat = run(Model(api, script=list(script), **options), tools, "Go.")
    assert_sendable(chat)
    return chat


def result_of(api, tools, name, arguments=None):
    chat = play(api, tools, sim.call(name, arguments or {}), "Done.")
    assert chat.answer == "Done."
    (result,) = chat.results
    return result


def assert_sendable(chat):
    for exchange in chat.exchanges:
        assert [p for p in check(exchange.request, chat.api) if p.severity == "error"] == []


def client_for(api, handler, key="test", url="http://127.0.0.1:9", **options):
    """A real SDK client whose requests go to a function. No socket is opened."""
    import anthropic
    import openai

    kind = anthropic.Anthropic if api == "anthropic" else openai.OpenAI
    http = httpx2.Client(transport=httpx2.MockTransport(handler))
    return kind(api_key=key, base_url=url, http_client=http, **{"max_retries": 0} | options)


def serving(*bodies):
    """A handler that answers with each body in turn; a list is sent as an event stream."""
    remaining = list(bodies)

    def handler(request):
        handler.requests.append(json.loads(request.content))
        body = remaining.pop(0)
        if isinstance(body, list):
            text = "".join(f"event: {e.get('type', '')}\ndata: {json.dumps(e)}\n\n" for e in body)
            return httpx2.Response(200, text=text, headers={"content-type": "text/event-stream"})
        return body if isinstance(body, httpx2.Response) else httpx2.Response(200, json=body)

    handler.requests = []
    return handler


def completion(finish="stop", **message):
    return {"choices": [{"message": {"role": "assistant", **message}, "finish_reason": finish}]}
