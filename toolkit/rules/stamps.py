"""Marks by which the rules recognise what the simulator issued.

The real services remember their reasoning items and sign their thinking. The simulator keeps no
state, so its ids and signatures carry a hash of whatever they are bound to.
"""

import json
import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any

from toolkit.formats.jsontext import Json, as_dict, as_list, as_text
from toolkit.rules.problems import Place

_PREFIXES = {"reasoning": "rs", "function_call": "fc", "custom_tool_call": "ctc", "message": "msg"}
_ITEM_ID = re.compile(r"[a-z]+_sim([0-9a-f]{16})(?:([rn])\d+)?")
_SIGNATURE = "simulated-"
# SDK objects gain these on their way back, and cache marks may move. Neither is an edit.
_NOT_EDITS = ("cache_control", "parsed_output", "caller", "citations")


def item_ids(kinds: Sequence[str], seed: str) -> list[str]:
    """The `id` of each item of one Responses reply, given the items' types in order.

    A reply has at most one reasoning item, which comes first; the other ids then point to it.
    `seed` must differ between the replies of a conversation: a hash of the request will do.
    """
    link, mark = _hash(seed), "r" if "reasoning" in kinds else "n"
    return [
        f"{_PREFIXES.get(kind, 'item')}_sim{link}" + f"{mark}{number}" * (kind != "reasoning")
        for number, kind in enumerate(kinds)
    ]


def thinking_block(request: Json, text: str) -> Json:
    """A signed thinking block for the reply to this Messages request."""
    history = ""
    for message in as_list(request.get("messages")):
        history = _extended(history, message)
    bound = f"{_context(request)}-{history}"
    signature = f"{_SIGNATURE}{bound}-{_hash([bound, text])}"
    return {"type": "thinking", "thinking": text, "signature": signature}


def is_issued(item_id: str) -> bool:
    return bool(_ITEM_ID.fullmatch(item_id))


def reasoning_behind(item_id: str) -> str | None:
    """The id of the reasoning item that the simulator issued together with this item."""
    match = _ITEM_ID.fullmatch(item_id)
    return f"rs_sim{match[1]}" if match and match[2] == "r" else None


def is_altered(block: Json) -> bool:
    bound, _, seal = _stamp(block).rpartition("-")
    return bool(bound) and seal != _hash([bound, block.get("thinking")])


def rebound(request: Json) -> Iterator[tuple[Place, str]]:
    """Each intact thinking block whose conversation has since changed, and what changed."""
    messages = as_list(request.get("messages"))
    context, history, hashed = "", "", 0
    for index, message in enumerate(messages):
        for number, block in enumerate(map(as_dict, as_list(as_dict(message).get("content")))):
            if "-" not in (stamp := _stamp(block)) or is_altered(block):
                continue
            context = context or _context(request)
            for earlier in messages[hashed:index]:
                history = _extended(history, earlier)
            hashed, place = index, ("messages", index, "content", number)
            if not stamp.startswith(context):
                yield place, "The system prompt or the list of tools"
            elif not stamp.startswith(f"{context}-{history}-"):
                yield place, "An earlier message"


def _stamp(block: Json) -> str:
    signature = as_text(block.get("signature"))
    return signature.removeprefix(_SIGNATURE) if signature.startswith(_SIGNATURE) else ""


def _context(request: Json) -> str:
    return _hash([_essence(request.get("system") or []), _essence(request.get("tools") or [])])


def _extended(history: str, message: Any) -> str:
    content = [
        block
        for block in _essence(as_dict(message).get("content") or [])
        if as_dict(block).get("type") not in ("thinking", "redacted_thinking")
    ]
    return _hash([history, as_dict(message).get("role"), content])


def _essence(content: Any) -> list[Any]:
    """Blocks without what the service ignores when it compares them."""
    blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
    return [
        {
            key: _essence(value) if key == "content" else value
            for key, value in as_dict(block).items()
            if value is not None and key not in _NOT_EDITS
        }
        for block in blocks
    ]


def _hash(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
