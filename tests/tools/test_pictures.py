import base64
import io
import json
import os

import pytest
import traffic
from helpers import APIS, assert_sendable, every_api, play, result_of
from matplotlib.figure import Figure
from PIL import Image

from toolkit import Model, Registry, Transcript, run, sim
from toolkit.formats.jsontext import dicts


def encoded(kind, image=None):
    file = io.BytesIO()
    (image or Image.new("RGB", (2, 2), "red")).save(file, kind)
    return file.getvalue()


PNG = encoded("PNG")
DATA = base64.b64encode(PNG).decode()
URL = f"data:image/png;base64,{DATA}"


def giving(value):
    def draw():
        return value

    return Registry([draw])


@every_api
@pytest.mark.parametrize(
    ("value", "kind"),
    [
        *((encoded(kind), kind) for kind in ("PNG", "JPEG", "GIF", "WEBP")),
        (io.BytesIO(PNG), "PNG"),
        (Image.new("CMYK", (2, 2)), "PNG"),
        (Figure((1, 1)), "PNG"),
        (Figure((1, 1)).add_subplot(), "PNG"),
        ({"type": "image", "source": {"media_type": "image/png", "data": DATA}}, "PNG"),
        ({"type": "input_image", "image_url": URL}, "PNG"),
        ([{"type": "image_url", "image_url": {"url": URL}}], "PNG"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_picture_reaches_the_model(api, value, kind):
    chat = play(api, giving(value), sim.call("draw"), "Done.")
    (image,) = chat.results[0].images
    assert Image.open(io.BytesIO(base64.b64decode(image.data))).format == kind
    assert image.media_type == f"image/{kind.lower()}"
    assert image.data in str(chat.exchanges[-1].request)


@every_api
def test_pictures_and_text_survive_saving_and_converting(api):
    tools = giving(["Sales.", PNG, {"total": 3}, encoded("GIF")])
    chat = play(api, tools, [sim.call("draw"), sim.call("missing"), sim.call("draw")], "Done.")
    assert [len(result.images) for result in chat.results] == [2, 0, 2]
    assert chat.results[0].content == 'Sales.\n{"total": 3}'
    chat.save("chat.json")
    assert Transcript.load("chat.json") == chat
    assert Transcript.from_messages(chat.messages, api).results == chat.results
    for other in APIS:
        moved = chat.to(other)
        assert moved.results == chat.results
        assert "image" not in " ".join(moved.notes)
        assert_sendable(run(Model(other), tools, moved.say("Thanks.")))


def test_on_chat_completions_the_pictures_follow_the_results_and_force_no_new_call():
    script = [[sim.call("draw")] * 2, "Done."]
    chat = play("openai-chat", giving(PNG), *script, tool_choice="required")
    assert [m["role"] for m in chat.messages[2:]] == ["tool", "tool", "user", "assistant"]
    assert chat.messages[4]["content"][1] == {"type": "image_url", "image_url": {"url": URL}}
    assert "tool_choice" not in chat.exchanges[-1].request


@pytest.mark.parametrize(
    "make",
    [
        lambda: Image.frombytes("RGB", (1200, 1200), os.urandom(3 * 1200**2)),
        lambda: Image.new("1", (9000, 1)),
    ],
)
def test_a_picture_that_is_too_large_gets_a_clear_error(make):
    result = result_of("anthropic", giving(make()), "draw")
    assert (result.is_error, result.images) == (True, ())
    assert "too large" in result.content and "limit" in result.content


@pytest.mark.parametrize(("api", "field"), [("anthropic", "content"), (APIS[1], "output")])
def test_the_shape_is_one_that_the_service_accepted(api, field):
    def pictures(messages):
        blocks = [b for m in dicts(messages) for b in [m, *dicts(m.get("content"))]]
        results = [b for b in blocks if b.get("type") in ("tool_result", "function_call_output")]
        return [p for b in results for p in dicts(b.get(field)) if "image" in p["type"]]

    accepted = [r for r in traffic.exchanges() if r["api"] == api and r["status"] == 200]
    histories = [r["request"].get("messages") or r["request"].get("input") for r in accepted]
    recorded = next(p for history in histories for p in pictures(history) if "https:" in str(p))
    chat = play(api, giving(recorded), sim.call("draw"), "Done.")
    assert pictures(chat.messages) == [recorded]


@pytest.mark.parametrize("row", [{"title": "Cat", "image_url": URL}, {"image_url": "cats/1.png"}])
def test_data_that_mentions_an_image_is_still_data(row):
    result = result_of("anthropic", giving([{"type": "image"} | row]), "draw")
    assert (result.images, json.loads(result.content)) == ((), [{"type": "image"} | row])
