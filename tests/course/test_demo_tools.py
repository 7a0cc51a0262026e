import random

import pytest

from toolkit import Model, Registry, ToolError, run, sim
from toolkit.course import tools


def test_weather_is_looked_up_however_the_city_is_typed():
    assert tools.get_current_weather(" oslo ")["temperature"] == -3
    assert tools.get_current_weather("Oslo", "fahrenheit")["temperature"] == 27


@pytest.mark.parametrize(
    ("tool", "arguments", "says"),
    [
        (tools.get_current_weather, ["Atlantis"], "Known cities: .*Oslo"),
        (tools.get_pod_status, ["default", "worker"], "Pods in default: .*worker-5c2a"),
        (tools.get_pod_status, ["nowhere", "worker-5c2a"], "Known namespaces: .*default"),
        (tools.check_abn, ["5182475355"], "11 digits"),
        (tools.check_abn, ["53 004 085 616"], "correct checksum but is not in this sample"),
        (tools.search_docs, ["zzz"], "Refund policy"),
    ],
)
def test_a_miss_says_what_is_valid(tool, arguments, says):
    with pytest.raises(ToolError, match=says):
        tool(*arguments)


def test_the_checksum_catches_every_wrong_digit():
    abn = "51824753556"
    assert tools.check_abn(abn)["entity"] == "Example Pty Ltd"
    for place in range(11):
        for digit in set("0123456789") - {abn[place]}:
            with pytest.raises(ToolError, match="fails the ABN checksum"):
                tools.check_abn(abn[:place] + digit + abn[place + 1 :])


def test_search_ranks_by_the_words_and_their_stems():
    assert tools.search_docs("How do refunds work?")[0]["title"] == "Refund policy"
    found = tools.search_web("weekend in Oslo", 2)
    assert [page["title"] for page in found["results"]][0] == "A weekend in Oslo"
    assert (len(found["results"]), "offline sample" in found["source"]) == (2, True)


def test_no_query_text_is_read_as_search_syntax():
    pieces = ['"', "'", "*", "(", ")", "-", ":", "^", "NEAR", "AND", "NOT", "{", "\0", "雪", "_"]
    pick = random.Random(7)
    for _ in range(100):
        query = " ".join([*pick.choices(pieces, k=4), "refund"])
        assert "Refund policy" in [page["title"] for page in tools.search_docs(query)]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM orders",
        "WITH old AS (SELECT 1) DELETE FROM orders",
        "REPLACE INTO customers (id) VALUES (1)",
        "ALTER TABLE orders RENAME TO gone",
        "ATTACH 'other.db' AS other",
        "PRAGMA writable_schema = 1",
        "VACUUM INTO 'copy.db'",
    ],
)
def test_sql_cannot_write(query, tmp_path):
    with pytest.raises(ToolError, match="read-only"):
        tools.run_sql(query)
    assert list(tmp_path.iterdir()) == []


def test_sql_reads_whatever_words_the_query_holds():
    assert tools.run_sql("SELECT 'DROP TABLE' AS \"delete\", count(*) FROM orders")["rows"] == [
        ["DROP TABLE", 24]
    ]


def test_sql_is_limited_in_rows_and_time():
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"
    found = tools.run_sql(endless.format("i"))
    assert (len(found["rows"]), "first 50 rows" in found["note"]) == (50, True)
    with pytest.raises(ToolError, match="took too long"):
        tools.run_sql(endless.format("count(*)"))


def test_an_email_waits_for_approval_and_lands_in_the_outbox():
    call = sim.call("send_email", to="ada@example.com", subject="Grüße", body="Hello")
    model, registry = Model("anthropic", script=[call, "Sent."]), Registry([tools.send_email])
    paused = run(model, registry, "Write to Ada.")
    assert (paused.status, tools.outbox()) == ("needs_approval", [])
    run(model, registry, paused.approve())
    assert [(mail["To"], mail["Subject"]) for mail in tools.outbox()] == [
        ("ada@example.com", "Grüße")
    ]


@pytest.mark.parametrize(
    ("to", "subject"),
    [("a@example.com\nBcc: b@example.net", "Hi"), ("a@example.com", "Hi\r\nBcc: b@example.net")],
)
def test_text_cannot_become_an_email_header(to, subject):
    with pytest.raises(ToolError):
        tools.send_email(to, subject, "Hello")
    assert tools.outbox() == []


@pytest.mark.parametrize(
    "bomb",
    [
        "printf('%.*c', 2000000000, 'x'), printf('%.*c', 2000000000, 'x')",
        "FORMAT('%.2000000000c', 'x')",
        "printf('%%%-' || '2000000000d', 1)",
    ],
)
def test_sql_refuses_padding_that_could_not_be_stopped(bomb):
    with pytest.raises(ToolError, match="printf width"):
        tools.run_sql(f"SELECT {bomb}")


def test_sql_still_formats_numbers():
    assert tools.run_sql("SELECT printf('%6.2f%% of %d', 2.5, 10000)")["rows"] == [
        ["  2.50% of 10000"]
    ]
