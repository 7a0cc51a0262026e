"""Running every question under every variant."""

import threading
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from contextvars import copy_context
from time import perf_counter
from typing import TYPE_CHECKING

from toolkit import recording
from toolkit.errors import ToolkitError
from toolkit.experiments.gate import Gate
from toolkit.experiments.rows import COLUMNS, Question, Trial, Variant, row
from toolkit.loop import steps
from toolkit.model import Model
from toolkit.registry import Registry

if TYPE_CHECKING:
    import pandas

_GRACE = 2  # seconds to wait, after an interrupt, for replies that are already paid for


def experiment(
    model: Model,
    variants: Mapping[str, Registry | Variant],
    questions: Iterable[str | Question],
    *,
    repeats: int = 1,
    max_rounds: int = 1,
    max_requests: int = 50,
    workers: int = 4,
    progress: bool | None = None,
) -> "pandas.DataFrame":
    """Run each question under each variant `repeats` times, and return a row for each run.

    At most `max_requests` live requests are sent, retries included. A failure, the cap or an
    interrupt loses no row. The progress bar is shown for live runs, unless `progress` says.
    """
    import pandas

    counts = {"repeats": repeats, "max_rounds": max_rounds}
    for name, count in (counts | {"max_requests": max_requests, "workers": workers}).items():
        if not isinstance(count, int) or count < 1:
            raise ToolkitError(f"{name} must be a whole number from 1 up, not {count!r}.")
    trials = _trials(model, variants, questions, repeats)
    if live := sum(map(_is_live, trials)):
        if live > max_requests:
            raise ToolkitError(
                f"Nothing was sent: {live} live runs need {live} requests or more, and the cap is "
                f"{max_requests}. To pay for them, pass max_requests={live * max_rounds}."
            )
        print(f"{live} live runs. At most {max_requests} requests will be sent, retries included.")
    gate, tape = Gate(max_requests), recording.current()
    # Identical requests get their recorded replies in order, so the order must not be left to luck.
    _run(
        trials,
        gate,
        max_rounds,
        workers if tape is None else 1,
        live > 0 if progress is None else progress,
    )
    frame = pandas.DataFrame(list(map(row, trials)), columns=list(COLUMNS)).astype(COLUMNS)
    frame.attrs["live_requests"] = gate.sent
    if unfinished := [trial for trial in trials if not trial.finished]:
        why = gate.closed_because or f"The first error: {unfinished[0].error}"
        print(f"{len(unfinished)} of {len(trials)} runs did not finish: see `status`. {why}")
        if tape is not None:
            tape.whole = False
    return frame


def _trials(
    model: Model,
    variants: Mapping[str, Registry | Variant],
    questions: Iterable[str | Question],
    repeats: int,
) -> list[Trial]:
    if not isinstance(variants, Mapping) or not variants:
        raise ToolkitError('Give the variants by name: {"short": Registry([...]), "long": ...}.')
    named = {str(n): v if isinstance(v, Variant) else Variant(v) for n, v in variants.items()}
    for name, variant in named.items():
        if not isinstance(variant.tools, Registry) or not isinstance(variant.model or model, Model):
            raise ToolkitError(f"Variant {name!r} needs a Registry, and the experiment a Model.")
    if isinstance(questions, str | Question | Mapping) or not isinstance(questions, Iterable):
        raise ToolkitError("Give the questions as a list, even if there is only one.")
    asked = [_question(question, named) for question in questions]
    if not asked:
        raise ToolkitError("The list of questions is empty. Give at least one.")
    # A variant's questions run together, which lets a server reuse its cached prompt.
    return [
        Trial(name, question, repeat, variant.model or model, variant.tools, variant.system)
        for repeat in range(1, repeats + 1)
        for name, variant in named.items()
        for question in asked
    ]


def _question(given: str | Question, variants: Mapping[str, Variant]) -> Question:
    question = given if isinstance(given, Question) else Question(given)
    text, tool, arguments = question
    if not isinstance(text, str) or not text.strip():
        raise ToolkitError(f"A question is text or a Question(text, tool), not {given!r:.80}.")
    offered = [tool.definition.name for variant in variants.values() for tool in variant.tools]
    if tool not in (None, ..., *offered):
        raise ToolkitError(
            f"{text!r} expects the tool {tool!r}, which no variant offers. "
            f"Use one of these names: {', '.join(dict.fromkeys(offered))}."
        )
    if arguments is not None and not (
        isinstance(tool, str) and (isinstance(arguments, Mapping) or callable(arguments))
    ):
        raise ToolkitError(f"{text!r} needs a tool's name, then a dict of arguments or a function.")
    return question


def _is_live(trial: Trial) -> bool:
    tape = recording.current()
    return trial.model.source == "live" and (tape is None or tape.live)


def _run(trials: list[Trial], gate: Gate, max_rounds: int, workers: int, progress: bool) -> None:
    from tqdm import tqdm  # type: ignore[import-untyped]

    waiting = deque((trial, _is_live(trial)) for trial in trials)
    idle = [threading.Event() for _ in trials[:workers]]

    def work(done: threading.Event) -> None:
        with suppress(IndexError):
            while not gate.closed_because:
                trial, live = waiting.popleft()
                _attempt(trial, live, gate, max_rounds)
                bar.update()
        done.set()

    with tqdm(total=len(trials), unit="run", disable=not progress) as bar:
        try:
            # Daemon threads, as a pool's would keep the kernel alive through a hung request.
            for done in idle:
                threading.Thread(target=copy_context().run, args=[work, done], daemon=True).start()
            for done in idle:
                while not done.wait(0.2):  # in slices, because Windows cannot interrupt a wait
                    pass
        except KeyboardInterrupt:
            gate.interrupt()
            with suppress(KeyboardInterrupt):
                for done in idle:
                    done.wait(_GRACE / len(idle))


def _attempt(trial: Trial, live: bool, gate: Gate, max_rounds: int) -> None:
    began, trial.status = perf_counter(), "stopped"
    try:
        gate.guard(trial.model.client, live)
        text, system = trial.question.text, trial.system
        for chat in steps(trial.model, trial.tools, text, system=system, max_rounds=max_rounds):
            trial.chat = chat
            if gate.interrupted and chat.status == "wants_tools":
                return
        trial.status = chat.status
    except KeyboardInterrupt as error:  # a tool raised it
        trial.chat = getattr(error, "transcript", trial.chat)
        gate.interrupt()
    except Exception as error:
        if not (gate.closed_because and str(error) == gate.closed_because):
            trial.chat = getattr(error, "transcript", trial.chat)
            trial.fail(error)
    finally:
        trial.seconds = perf_counter() - began
