"""Ask questions under several variants, and measure what the model did. See docs/experiments.md."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, product
from statistics import NormalDist
from time import perf_counter
from types import EllipsisType
from typing import TYPE_CHECKING, Any, NamedTuple

from toolkit import settings
from toolkit.errors import ToolError, ToolkitError, next_steps
from toolkit.formats.jsontext import Json, as_dict
from toolkit.formats.values import Call
from toolkit.guards import background
from toolkit.guards.keys import sendable
from toolkit.loop import steps
from toolkit.model import Model
from toolkit.recording import tape
from toolkit.recording.http import Handler, RoundTrip
from toolkit.registry import Registry
from toolkit.settings import IN_BROWSER
from toolkit.transcript import Transcript

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

_GRACE_SECONDS = 2  # to wait, after an interrupt, for replies that are already paid for
_Z = NormalDist().inv_cdf(0.975)
COLUMNS = {
    "variant": "str",
    "question": "str",
    "repeat": "int64",
    "tool": "str",
    "arguments": "str",
    "valid": "boolean",
    "right_tool": "boolean",
    "right": "boolean",
    "ever_right": "boolean",
    "rounds": "Int64",
    "input_tokens": "Int64",
    "output_tokens": "Int64",
    "seconds": "float64",
    "status": "str",
    "source": "str",
    "error": "str",
    "transcript": "object",
}


class Question(NamedTuple):
    """`tool` is the right tool's name, or None if none should be called.

    `arguments` holds values that the call must have, or is a function that judges them.
    """

    text: str
    tool: str | None | EllipsisType = ...
    arguments: Mapping[str, Any] | Callable[[Json], object] | None = None


class Variant(NamedTuple):
    """For a variant that changes the model or the system prompt. Otherwise give its Registry."""

    tools: Registry
    model: Model | None = None
    system: str | None = None


@dataclass(eq=False)
class _Trial(Handler):
    """One run. It is filled in step by step, so a row can be made at any moment."""

    variant: str
    question: Question
    repeat: int
    budget: "_Budget"
    tools: Registry
    steps: Iterator[Transcript]
    chat: Transcript | None = None
    status: str = "not_run"
    error: str | None = None
    seconds: float = 0.0
    thread: int = 0  # where its step is running

    def admit(self, trip: RoundTrip) -> None:
        """Charge its requests to the budget. This is under the SDK, so retries count too."""
        is_live = trip.request.url.host != settings.SIMULATOR_HOST
        if is_live and self.thread == threading.get_ident():
            self.budget.spend()

    def advance(self) -> None:
        """Send one request, or run one batch of calls."""
        began, self.status = perf_counter(), "stopped"
        self.thread = threading.get_ident()
        try:
            with self:
                self.chat = next(self.steps)
            if self.chat.status not in ("awaiting_model", "wants_tools"):
                self.status = self.chat.status
        except KeyboardInterrupt as error:
            self.chat = getattr(error, "transcript", self.chat)
            self.budget.interrupt()
        except Exception as error:
            if not self.budget.is_closed() or str(error) != self.budget.closed_because:
                self.chat = getattr(error, "transcript", self.chat)
                self.fail(error)
        finally:
            self.seconds += perf_counter() - began

    def fail(self, error: BaseException) -> None:
        said = " ".join([f"{type(error).__name__}: {error}", *next_steps(error)])
        self.status, self.error = "failed", sendable(said)

    @property
    def finished(self) -> bool:
        return self.status not in ("not_run", "stopped", "failed")

    @property
    def calls(self) -> list[Call]:
        """What its next step runs. Empty if that is a request."""
        return self.chat.open_calls if self.chat else []

    @property
    def can_overlap(self) -> bool:
        concurrent = [tool.definition.name for tool in self.tools if tool.concurrent]
        return all(call.name in concurrent for call in self.calls)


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

    Up to `workers` runs overlap their requests. Plain tools run one at a time, on this thread.
    At most `max_requests` live requests are sent, retries included. A failure, the cap or an
    interrupt loses no row. The progress bar is shown for live runs, unless `progress` says.
    """
    import pandas
    from tqdm import tqdm  # type: ignore[import-untyped]

    counts = {"repeats": repeats, "max_rounds": max_rounds}
    for name, count in (counts | {"max_requests": max_requests, "workers": workers}).items():
        if not isinstance(count, int) or count < 1:
            raise ToolkitError(f"{name} must be a whole number from 1 up, not {count!r}.")
    named = _variants(variants, model)
    asked = _questions(questions, named)
    intercepted = "TOOLKIT_INTERCEPTED" in settings.read()  # by `replay` or `simulate`
    budget, live = _Budget(max_requests), 0
    trials = []
    # A variant's questions run together, which lets a server reuse its cached prompt.
    for repeat, name, question in product(range(1, repeats + 1), named, asked):
        tools, own_model, system = named[name]
        run = steps(own_model or model, tools, question.text, system=system, max_rounds=max_rounds)
        live += (own_model or model).source == "live" and not intercepted
        trials.append(_Trial(name, question, repeat, budget, tools, run))
    if live > max_requests:
        raise ToolkitError(
            f"Nothing was sent: {live} live runs need {live} requests or more, and the cap is "
            f"{max_requests}. To pay for them, pass max_requests={live * max_rounds}."
        )
    if live:
        print(f"{live} live runs. At most {max_requests} requests will be sent, retries included.")
    recording = tape.current()
    # Identical requests get their recorded replies in order, and a browser has no threads.
    if recording or IN_BROWSER:
        workers = 1
    shown = live > 0 if progress is None else progress
    threadless_bar = type("Bar", (tqdm,), {"monitor_interval": 0})
    with threadless_bar(total=len(trials), unit="run", disable=not shown) as bar:
        _run(trials, budget, workers, bar.update)
    frame = pandas.DataFrame(list(map(_row, trials)), columns=list(COLUMNS)).astype(COLUMNS)
    frame.attrs["live_requests"] = budget.sent
    if unfinished := [trial for trial in trials if not trial.finished]:
        why = budget.closed_because or f"The first error: {unfinished[0].error}"
        print(f"{len(unfinished)} of {len(trials)} runs did not finish: see `status`. {why}")
        if recording:
            recording.whole = False
    return frame


def _variants(variants: Mapping[str, Registry | Variant], model: Model) -> dict[str, Variant]:
    if not isinstance(variants, Mapping) or not variants:
        raise ToolkitError('Give the variants by name: {"short": Registry([...]), "long": ...}.')
    named = {str(n): v if isinstance(v, Variant) else Variant(v) for n, v in variants.items()}
    for name, variant in named.items():
        if not isinstance(variant.tools, Registry) or not isinstance(variant.model or model, Model):
            raise ToolkitError(f"Variant {name!r} needs a Registry, and the experiment a Model.")
    return named


def _questions(given: Iterable[str | Question], variants: dict[str, Variant]) -> list[Question]:
    if isinstance(given, str | Question | Mapping) or not isinstance(given, Iterable):
        raise ToolkitError("Give the questions as a list, even if there is only one.")
    questions = [one if isinstance(one, Question) else Question(one) for one in given]
    if not questions:
        raise ToolkitError("The list of questions is empty. Give at least one.")
    offered = sorted({tool.definition.name for v in variants.values() for tool in v.tools})
    for text, tool, arguments in questions:
        if not isinstance(text, str) or not text.strip():
            raise ToolkitError(f"A question is text or a Question(text, tool), not {text!r:.80}.")
        if tool not in (None, ..., *offered):
            raise ToolkitError(
                f"{text!r} expects {tool!r}, which no variant offers. Use one of {offered}."
            )
        can_judge = isinstance(arguments, Mapping) or callable(arguments)
        if arguments is not None and not (isinstance(tool, str) and can_judge):
            raise ToolkitError(f"{text!r} needs a tool's name, then a dict or a function.")
    return questions


class _Budget:
    """Counts live requests, and says why no more may be sent."""

    def __init__(self, cap: int) -> None:
        self.cap, self.sent = cap, 0
        self.closed_because, self.interrupted = "", False
        self._live = [name for name in settings.PROVIDERS if settings.wants_live(name)]
        self._lock = threading.Lock()

    def interrupt(self) -> None:
        self.closed_because, self.interrupted = "The experiment was interrupted.", True

    def is_closed(self) -> bool:
        try:
            if not self.closed_because and not all(map(settings.wants_live, self._live)):
                self.closed_because = "TOOLKIT_LIVE was switched off."
        except ToolkitError as error:
            self.closed_because = str(error)
        return bool(self.closed_because)

    def spend(self) -> None:
        with self._lock:
            if not self.is_closed() and self.sent >= self.cap:
                self.closed_because = f"The cap of {self.cap} live requests was reached."
            if self.closed_because:
                raise ToolkitError(self.closed_because)
            self.sent += 1


def _run(trials: list[_Trial], budget: _Budget, workers: int, on_end: Callable[[int], Any]) -> None:
    """Take `workers` trials a step at a time: together if they can overlap, then the others."""
    waiting = iter(trials)
    active: list[_Trial] = []
    tasks: list[background.Task] = []
    try:
        while not budget.interrupted:
            if budget.is_closed():  # calls that are already paid for still run
                active = [trial for trial in active if trial.calls]
            else:
                active += islice(waiting, workers - len(active))
            if not active:
                return
            together = [trial for trial in active if workers > 1 and trial.can_overlap]
            tasks = [background.Task().start(trial.advance) for trial in together]
            for task in tasks:
                task.wait()
            for trial in active:
                if trial not in together and not budget.interrupted:
                    trial.advance()
            on_end(sum(trial.status != "stopped" for trial in active))
            active = [trial for trial in active if trial.status == "stopped"]
    except KeyboardInterrupt:
        budget.interrupt()
        deadline = perf_counter() + _GRACE_SECONDS
        with suppress(KeyboardInterrupt):
            for task in tasks:
                task.wait(deadline)


def _row(trial: _Trial) -> Json:
    facts: Json = {}
    if chat := trial.chat:
        replies = [exchange for exchange in chat.log if not exchange.failed]
        facts = {
            "rounds": len(replies),
            "input_tokens": sum(reply.usage.input_tokens for reply in replies),
            "output_tokens": sum(reply.usage.output_tokens for reply in replies),
            # How long a replay takes says nothing about the model.
            "seconds": None if "recorded" in chat.source else trial.seconds,
            "source": chat.source,
            "transcript": chat,
        }
        try:
            facts |= _scores(trial, chat) if replies else {}
        except Exception as error:  # the user's judge; paid rows are worth more than its traceback
            trial.fail(error)
    labels = {"variant": trial.variant, "question": trial.question.text, "repeat": trial.repeat}
    return labels | facts | {"status": trial.status, "error": trial.error}


def _scores(trial: _Trial, chat: Transcript) -> Json:
    first, *later = (turn for turn in chat.turns if turn.role == "assistant")
    given = [_arguments(call, trial.tools) for call in first.calls]
    whole = first.ending not in ("cut_off", "refused")
    scores = {
        "tool": ", ".join(call.name for call in first.calls) or "(none)",
        "arguments": ", ".join(call.arguments for call in first.calls),
        "valid": (whole and None not in given) if given else None,
    }
    wanted = trial.question.tool
    if wanted is ...:
        return scores
    right_tool = {call.name for call in first.calls} == {wanted} - {None}
    right = whole and right_tool and all(_is_right(call, trial) for call in first.calls)
    finished = (turn for turn in (first, *later) if turn.ending not in ("cut_off", "refused"))
    ever = right or any(_is_right(call, trial) for turn in finished for call in turn.calls)
    # A run that broke off might yet have got there.
    known = ever or trial.finished
    return scores | {
        "right_tool": right_tool,
        "right": right,
        "ever_right": ever if known else None,
    }


def _arguments(call: Call, tools: Registry) -> Json | None:
    """What the function would be given, defaults included; None if the call is invalid."""
    try:
        tool = tools.find(call.name)
        given = tool.parse(call.arguments)
    except ToolError:
        return None
    properties = as_dict(tool.arguments.schema.get("properties")).items()
    return {name: p["default"] for name, p in properties if "default" in as_dict(p)} | given


def _is_right(call: Call, trial: _Trial) -> bool:
    given, wanted = _arguments(call, trial.tools), trial.question.arguments or {}
    if call.name != trial.question.tool or given is None:
        return False
    if callable(wanted):
        return bool(wanted(given))
    return all(name in given and given[name] == value for name, value in wanted.items())


def rates(results: "pandas.DataFrame", column: str = "right") -> "pandas.DataFrame":
    """How often `column` was true in each variant, with a 95% Wilson interval.

    Repeats of a question tend to agree, so the interval counts questions, not runs. Only a
    variant with a single question counts its runs.
    """
    import pandas

    usable = [name for name in results if pandas.api.types.is_bool_dtype(results[name])]
    if column not in usable:
        raise ToolkitError(f"{column!r} is not a yes-or-no column. Use one of {usable}.")
    if results[column].isna().all():
        raise ToolkitError(
            f"No run has a value for {column!r}. Look at `status` and `error`, and give each "
            "question its right answer: Question(text, tool)."
        )
    groups = results.groupby("variant", sort=False)
    table = {name: _rate(rows.dropna(subset=column), column) for name, rows in groups}
    return pandas.DataFrame.from_dict(table, orient="index").rename_axis("variant")


def _rate(rows: "pandas.DataFrame", column: str) -> dict[str, Any]:
    by_question = rows.groupby("question")[column].mean()
    counts = {"yes": int(rows[column].sum()), "runs": len(rows), "questions": len(by_question)}
    if rows.empty:
        return counts
    rate, n = float(by_question.mean()), len(by_question) if len(by_question) > 1 else len(rows)
    centre = (n * rate + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * (n * rate * (1 - rate) + _Z**2 / 4) ** 0.5 / (n + _Z**2)
    low, high = max(0.0, min(rate, centre - reach)), min(1.0, max(rate, centre + reach))
    return counts | {"rate": rate, "low": low, "high": high}


def plot(results: "pandas.DataFrame", column: str = "right") -> "Figure":
    """Draw `rates`: a dot and an interval for each variant. The title says who answered."""
    from matplotlib import pyplot

    table = rates(results, column)
    figure, axes = pyplot.subplots(figsize=(7, 1.2 + 0.45 * len(table)), layout="constrained")
    pyplot.close(figure)  # or a notebook would show it twice
    places = range(len(table))
    axes.hlines(places, table["low"], table["high"], linewidth=6, alpha=0.35)
    axes.plot(table["rate"], places, "o")
    counts = zip(table.index, table["yes"], table["runs"], strict=True)
    axes.set_yticks(places, [f"{name}  {yes}/{n}" for name, yes, n in counts], parse_math=False)
    axes.set(xlim=(-0.02, 1.02), ylim=(len(table) - 0.5, -0.5))
    axes.set_xlabel(f"share of runs where {column!r} is true, with 95% interval", parse_math=False)
    sources = " and ".join(filter(None, results["source"].dropna().unique()))
    axes.set_title(f"{sources.capitalize()} replies", loc="left")
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
    axes.grid(axis="x", alpha=0.25)
    return figure
