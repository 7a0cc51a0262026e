"""Making any text safe to show, and counting in English."""

from toolkit.guards.keys import sendable

# A terminal obeys control characters and a browser hides them, so show their pictures.
_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\n\t"}


def clip(text: str, limit: int) -> str:
    # Keys go first: a cut through the middle of one would leave its first half.
    text = sendable(text)
    if len(text) > limit + 40:
        text = f"{text[:limit]}... [{len(text) - limit:,} more characters not shown]"
    return text.replace("\r\n", "\n").translate(_PICTURES)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def numbered(first: int, last: int, noun: str = "Turn") -> str:
    return f"{noun} {first:,}" if first == last else f"{noun}s {first:,} to {last:,}"
