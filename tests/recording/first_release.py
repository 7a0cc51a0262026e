"""The session that `saved/v1.json` holds. The first release recorded it, on its simulator."""

from toolkit import Model, Registry, connect, model_name, run

QUESTION = "What is the stock on shelf A1?"


def count_stock(shelf: str) -> int:
    """Count the stock on a shelf."""
    return 4


def session():
    answers = []
    for api in ("openai-chat", "openai-responses", "anthropic"):
        for stream in (False, True):
            answers.append(run(Model(api, stream=stream), Registry([count_stock]), QUESTION).answer)
    client, name = connect("openai"), model_name("openai")
    answers.append(client.responses.create(model=name, input="Hello").output_text)
    answers.append(client.responses.create(model=name, input="Bye", store=False).output_text)
    return answers
