"""`Model` skips the SDKs' `create` for speed. The service must not be able to tell."""

import json

import anthropic
import httpx2
import openai
import pytest
from helpers import client_for, every_api

from toolkit import Model, Registry, run

URL = "http://127.0.0.1:9"
CLIENTS = {
    "OpenAI": lambda **k: openai.OpenAI(api_key="k", admin_api_key="a", base_url=URL, **k),
    "Azure": lambda **k: openai.AzureOpenAI(api_key="k", api_version="v", azure_endpoint=URL, **k),
    "Anthropic": lambda **k: anthropic.Anthropic(api_key="k", base_url=URL, **k),
    "Bedrock": lambda **k: anthropic.AnthropicBedrock(
        api_key="k", aws_region="r", base_url=URL, **k
    ),
    "Vertex": lambda **k: anthropic.AnthropicVertex(
        access_token="k", region="r", project_id="p", base_url=URL, **k
    ),
}
CREATE = {
    "openai-chat": lambda client: client.chat.completions.create,
    "openai-responses": lambda client: client.responses.create,
    "anthropic": lambda client: client.messages.create,
}
PAIRS = [(api, kind) for api in list(CREATE)[:2] for kind in ("OpenAI", "Azure")]
PAIRS += [("anthropic", kind) for kind in ("Anthropic", "Bedrock", "Vertex")]
EXTRAS = {"extra_headers": {"x-team": "a"}, "extra_query": {"q": "1"}, "timeout": 7}


def stock(sku: str):
    """Count a product."""


@pytest.mark.parametrize(("api", "kind"), PAIRS)
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("extras", [{}, EXTRAS])
def test_url_headers_and_body_equal_those_of_create(api, kind, stream, extras):
    seen = []

    def refuse(request):
        headers = {k: v for k, v in request.headers.items() if k != "content-length"}
        seen.append(
            (request.url, headers, json.loads(request.content), request.extensions["timeout"])
        )
        return httpx2.Response(400, json={"error": {"message": "No."}})

    client = CLIENTS[kind](http_client=httpx2.Client(transport=httpx2.MockTransport(refuse)))
    refused = (openai.BadRequestError, anthropic.BadRequestError)
    with pytest.raises(refused) as ours:
        run(
            Model(api, client=client, stream=stream, **extras), Registry([stock]), "Så?", system="A"
        )
    with pytest.raises(refused) as theirs:
        CREATE[api](client)(**ours.value.transcript.exchanges[0].request, **extras)
    assert seen[0] == seen[1]
    assert (type(ours.value), str(ours.value)) == (type(theirs.value), str(theirs.value))


@every_api
def test_retries_are_the_sdks(api):
    reply = run(Model(api, script=["Fine."]), Registry(), "Go.").exchanges[0].reply
    tries = []

    def busy_at_first(request):
        tries.append(request.headers["x-stainless-retry-count"])
        status = 200 if len(tries) == 3 else 429
        return httpx2.Response(status, json=reply, headers={"retry-after-ms": "1"})

    model = Model(api, client=client_for(api, busy_at_first, max_retries=2))
    assert run(model, Registry(), "Go.").answer == "Fine."
    assert tries == ["0", "1", "2"]
