"""Draws events and results: for people, or as JSON for programs."""

import json
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import datetime
from itertools import groupby

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar
from rich.table import Table
from rich.text import Text

from preheat import phrases
from preheat.conversation import Approach, Ending
from preheat.errors import Fix, PreheatError
from preheat.events import Event, Notice, Progress, ReplyText, SeemsSilent, Stage
from preheat.models.folder import title
from preheat.results import Answer, Archive, Deleted, Estimate
from preheat.results import Table as TableResult
from preheat.results import Text as TextResult
from preheat.sources.changes import Changes
from preheat.sources.passages.find import NOTHING_CLOSE, SEEMS_SILENT
from preheat.store.deletions import KEEP_DAYS
from preheat.store.listing import Cache, Collection, State
from preheat.store.search.hits import Hit
from preheat.store.target import Target
from preheat.tables.support import places_of

# A document or a model must not be able to drive the terminal.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COMMANDS = {
    Fix.REBUILD: "preheat-cli rebuild CACHE",
    Fix.LOCATE_MODEL: "preheat-cli locate CACHE MODEL",
    Fix.TRUST_CODE: "preheat-cli trust MODEL",
    Fix.RESUME: "preheat-cli resume CACHE",
    Fix.ERASE: "preheat-cli delete CACHE --erase",
}
_ENDINGS = {
    Ending.STOPPED: "stopped",
    Ending.LENGTH: "cut at the reply length; see --max-tokens",
    Ending.CONTEXT_FULL: "the context is full; start a new chat",
}
_FLAGS = {Approach.LOOK_UP: "--look-up", Approach.OVERVIEW: "--overview", Approach.EACH: "--each"}

Listing = list[Cache] | list[Cache | Collection] | list[Collection] | list[Hit] | list[Deleted]
Result = Listing | Cache | Collection | TableResult | Answer | Archive | Estimate | TextResult | None


def inert(text: str) -> str:
    return _CONTROLS.sub("\ufffd", phrases.well_formed(text))


class JsonDisplay:
    def __init__(self) -> None:
        self._tested: int | None = None

    def event(self, event: Event) -> None:
        if isinstance(event, Progress) and event.chunk:
            line = {name: value for name, value in vars(event).items() if name != "position"}
            print(json.dumps(line), file=sys.stderr, flush=True)
        elif isinstance(event, Notice):
            print(json.dumps({"notice": event.message}), file=sys.stderr, flush=True)
        elif isinstance(event, Stage) and event.is_download:
            line = {"downloaded_bytes": event.done, "download_bytes": event.total, "seconds_left": event.seconds_left}
            print(json.dumps(line), file=sys.stderr, flush=True)
        elif isinstance(event, Stage) and event.is_calibration and event.done != self._tested:
            self._tested = event.done
            print(json.dumps({"tested_steps": event.done, "test_steps": event.total}), file=sys.stderr, flush=True)

    def result(self, result: Result, extra: dict[str, object]) -> None:
        if isinstance(result, list):
            print(json.dumps([asdict(cache) for cache in result]))
        else:
            print(json.dumps(result and asdict(result) | extra, default=asdict))

    def error(self, error: PreheatError) -> None:
        line = {"error": error.cause, "remedy": error.remedy, "kind": error.kind}
        print(json.dumps(line, ensure_ascii=False), file=sys.stderr)


class HumanDisplay:
    def __init__(self) -> None:
        self._out = Console(markup=False, emoji=False, highlight=False)
        self._err = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        columns = (BarColumn(24), TextColumn("{task.description}", markup=False))
        self._bar = Bar(*columns, console=self._err, transient=True, redirect_stdout=False)
        self._task = self._bar.add_task("", total=None)
        self._replying = self._is_in_line = self._has_said_silent = self._has_said_testing = False

    def event(self, event: Event) -> None:
        match event:
            case Notice():
                self._end_reply()
                self._err.print(inert(event.message), style="yellow")
            case SeemsSilent():
                self._say_silent()
            case ReplyText() if event.text:
                self._stop_bar()
                self._replying = self._is_in_line = True
                stream = sys.stderr if event.is_reasoning else sys.stdout
                print(inert(event.text), end="", file=stream, flush=True)
            case Progress():
                self._show(event.describe(), event.offset, event.total_tokens)
            case Stage(is_calibration=True) if not self._err.is_terminal and not self._has_said_testing:
                self._has_said_testing = True
                self._err.print(inert(f"{event.label}."))
            case Stage():
                self._show(event.line(), event.done, event.total)

    def result(self, result: Result, extra: dict[str, object]) -> None:
        self._stop_bar()
        match result:
            case list() if extra.get("deleted"):
                self._deleted([each for each in result if isinstance(each, Deleted)])
            case list() if extra.get("collections"):
                self._collections([each for each in result if isinstance(each, Collection)])
            case list() if extra.get("hits"):
                self._hits([each for each in result if isinstance(each, Hit)])
            case list() if extra.get("each"):
                for each in (each for each in result if isinstance(each, Cache | Collection)):
                    self.result(each, {})
                    print()
            case list():
                self._list([each for each in result if isinstance(each, Cache)])
            case Collection() if extra.get("deleted"):
                what = f"“{result.name}” ({phrases.count(len(result.caches), 'cache')})"
                print(
                    inert(f"Erased {what}, with its chats and tables." if extra["erased"] else _trashed(what, result))
                )
            case Collection():
                self._collection(result, extra.get("changes"))
                self._notices(extra.get("notices"))
            case TableResult():
                self._table(result)
            case Cache() if extra.get("erased"):
                print(inert(f"Erased “{result.name}”, with its chats."))
            case Cache() if extra.get("deleted"):
                print(inert(_trashed(f"“{result.name}” ({phrases.size(result.bytes)})", result)))
            case Cache():
                self._cache(result, extra.get("changes"))
                self._notices(extra.get("notices"))
            case TextResult():
                # As UTF-8 in any locale, since a script may save it.
                sys.stdout.buffer.write(inert(result.text.replace("\f", "\n").removesuffix("\n") + "\n").encode())
            case Archive():
                counts = zip(
                    (result.documents, result.tables, result.chats), ("document", "table", "chat"), strict=True
                )
                held = phrases.listing([phrases.count(number, noun) for number, noun in counts if number])
                self._facts({"File": result.path, "Size": phrases.size(result.bytes), "Holds": held})
                self._facts({"Left out, since they could not be read": phrases.listing(list(result.left_out), 20)})
            case Estimate():
                self._estimate(result)
            case Answer():
                self._answer(result)
        if isinstance(result, Cache | Collection) and result.kept_current and not extra.get("deleted"):
            why = extra.get("not_updated_because")
            self._facts({"Updates": f"Held up. {why}" if why else "Automatic, while the window is open or serve runs."})
        if extra.get("private"):
            self._facts({"Private": "Neither the server nor MCP shows it."})
        if "text" in extra:
            print(f"\n{inert(str(extra['text']))}")

    def error(self, error: PreheatError) -> None:
        self._stop_bar()
        self._end_reply()
        self._err.print(inert(error.cause), style="red")
        commands = [_COMMANDS[fix] for fix in error.fixes if fix in _COMMANDS]
        self._err.print(inert(error.remedy) + (f" See: {'; '.join(commands)}" if commands else ""))

    def _show(self, text: str, done: int, total: int) -> None:
        if self._err.is_terminal and not self._replying:
            self._bar.start()
            self._bar.update(self._task, description=inert(text), completed=done, total=total or 1)

    def _end_reply(self) -> None:
        if self._is_in_line:
            self._is_in_line = False
            print(flush=True)

    def _stop_bar(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def _list(self, caches: list[Cache]) -> None:
        if not caches:
            self._out.print("The library is empty. Make a cache with: preheat-cli create FILE --model MODEL")
            return
        rows = (
            (c.id, c.name, title(c.model), c.describe_tokens(), c.state, phrases.size(c.bytes), _day(c.updated))
            for c in caches
        )
        self._columns(("Id", "Name", "Model", "Tokens", "State", "Size", "Saved"), rows)

    def _deleted(self, entries: list[Deleted]) -> None:
        if entries:
            self._columns(("Id", "Name", "Kind", "Deleted"), ((e.id, e.name, e.kind, _day(e.when)) for e in entries))
        else:
            self._out.print(f"Nothing was deleted in the last {KEEP_DAYS} days.")

    def _hits(self, hits: list[Hit]) -> None:
        if not hits:
            self._err.print("Nothing in the library has all these words.")
        for hit in hits:
            within = f"chat {hit.chat}" if hit.chat else f"table {hit.table}" if hit.table else hit.cache
            self._out.print(inert(f"{hit.name} · {hit.place} · {within}"), style="bold", soft_wrap=True)
            print(inert(f"  {hit.text}"))

    def _collections(self, collections: list[Collection]) -> None:
        if not collections:
            self._out.print("There are no collections. Make one with: preheat-cli collect FOLDER --model MODEL")
            return
        rows = ((c.id, c.name, title(c.model), f"{len(c.documents):,}", *_totals(c.caches)) for c in collections)
        self._columns(("Id", "Name", "Model", "Documents", "Tokens", "Size"), rows)

    def _collection(self, collection: Collection, changes: object) -> None:
        tokens, size = _totals(collection.caches)
        facts = {
            "Name": collection.name,
            "Id": collection.id,
            "Model": collection.model,
            "Tokens": tokens,
            "Size": size,
            "Note": collection.note,
        }
        if read := [c.offset - c.reused_tokens for c in collection.caches if c.reused_tokens is not None]:
            facts["Read now"] = (
                f"{sum(read):,} tokens, in {len(read):,} of {phrases.count(len(collection.caches), 'cache')}"
            )
        if isinstance(changes, Changes) and changes:
            facts |= {"Sources": changes.describe(), "Update with": f"preheat-cli update {collection.id}"}
        facts |= _if_moved(changes, collection.id)
        if Target.of_collection(collection).is_unfinished:
            facts["Resume with"] = f"preheat-cli resume {collection.id}"
        self._facts(facts)
        print()
        rows = ((d.id, d.name, str(len(d.caches)), _totals(d.caches)[0], d.problem) for d in collection.documents)
        self._columns(("Id", "Name", "Parts", "Tokens", "Problem"), rows)

    def _table(self, table: TableResult) -> None:
        for document, cells in groupby(table.cells, lambda cell: cell.document):
            self._out.print(inert(document), style="bold")
            for cell in cells:
                has_place = cell.value is not None or cell.state == "doubtful"
                place = f" ({cell.passages[0].spot})" if cell.passages and has_place else ""
                print(inert(f"  {cell.question}\n    {' '.join(cell.reply.split()) or cell.state}{place}"))
                for note in cell.notes if cell.answers else ():  # The others have been said as notices.
                    print(inert(f"    {'' if cell.state == 'answered' else '! '}{note}"))
        self._err.print(
            f"Table {table.id} · {phrases.duration(table.seconds)} · Check the cells that matter.", style="dim"
        )

        if any(cell.state in ("unanswered", "incomplete") for cell in table.cells):
            self._err.print("The table is saved. Its Table tab in the window answers what is left.", style="dim")

    def _columns(self, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        table = Table(*headers, box=None, pad_edge=False)
        for column in table.columns:
            column.no_wrap = column.header not in ("Name", "Model", "Problem")
            column.overflow = "fold"
        for cells in rows:
            table.add_row(*(Text(inert(cell)) for cell in cells))
        if not self._out.is_terminal:
            self._out.width = 1000
        self._out.print(table)

    def _cache(self, cache: Cache, changes: object) -> None:
        facts = {
            "Name": cache.name,
            "Id": cache.id,
            "Model": cache.model + ("" if cache.verified else " (unverified)"),
            "State": f"{cache.state}. {cache.problem}" if cache.problem else cache.state,
            "Tokens": cache.describe_tokens(),
            "Reused": "" if cache.reused_tokens is None else f"{cache.reused_tokens:,}",
            "Size": phrases.size(cache.bytes),
            "File": cache.path,
            "Note": cache.note,
            "Sources": changes.describe() if isinstance(changes, Changes) else "",
        }
        if isinstance(changes, Changes) and changes:
            facts["Update with"] = f"preheat-cli update {cache.id}"
        facts |= _if_moved(changes, cache.id)
        if cache.state is State.PARTIAL or cache.update_paused:
            facts["Resume with"] = f"preheat-cli resume {cache.id}"
        self._facts(facts)

    def _notices(self, notices: object) -> None:
        for number, notice in enumerate(notices if isinstance(notices, tuple) else ()):
            print(f"{'' if number else 'Notices':<11} {inert(notice)}")

    def _estimate(self, estimate: Estimate) -> None:
        for source in estimate.sources:
            print(f"{source.tokens:>11,}  {inert(source.name)}")
        context = f" of {estimate.context_tokens:,}" if estimate.context_tokens else ""
        facts = {
            "Tokens": f"{'' if estimate.tokens_are_exact else 'about '}{estimate.total_tokens:,}{context}",
            "Size": phrases.size(estimate.bytes),
            "Memory": f"{phrases.size(estimate.peak_memory_bytes)} of {phrases.size(estimate.memory_limit_bytes)}",
            "Time": phrases.duration(estimate.seconds) + (" (a rough guess)" if estimate.seconds_are_rough else ""),
            "Download": phrases.size(estimate.download_bytes) if estimate.download_bytes else "",
            "Problem": estimate.problem,
        }
        self._facts(facts)
        for notice in estimate.notices:
            self.event(Notice(notice))

    def _say_silent(self) -> None:
        self._stop_bar()
        self._err.print(SEEMS_SILENT, style="yellow")
        self._has_said_silent = True

    def _answer(self, answer: Answer) -> None:
        self._is_in_line |= not self._replying
        self._end_reply()
        if answer.seems_silent and answer.reply_tokens and not self._has_said_silent:  # That may be known only now.
            self._say_silent()
        self._has_said_silent = False
        # The reply has been printed as it came, so each figure is shown again between its neighbouring words.
        for place in places_of(answer.unsupported, answer.reply):
            before, after = answer.reply[: place.start()][-30:], answer.reply[place.end() :][:30]
            words = (before.rpartition("\n")[2], place[0], after.partition("\n")[0])
            self._err.print(inert("Not in the text: …{}[{}]{}…".format(*words)), style="yellow")
        unseen = (each for each in answer.marks if each.start == each.end or not each.is_supported)
        for (start, is_supported), marks in groupby(unseen, lambda each: (each.start, each.is_supported)):
            claim, labels = " ".join(answer.reply[:start].split()[-8:]), "".join(f"[{each.label}]" for each in marks)
            self._err.print(inert(f"…{claim} {labels}"), style="dim" if is_supported else "yellow")
        lines = [f"“{phrases.one_line(quote.text, 60)}”: {quote.label}" for quote in answer.quotes]
        lines += [f"{item.heading}: {phrases.one_line(item.text)}" for item in answer.passages]
        for line in lines if answer.passages or not answer.reply.strip() else [*lines, NOTHING_CLOSE]:
            self._err.print(inert(line), style="dim")
        if consulted := answer.consulted:
            flags = [flag for approach, flag in _FLAGS.items() if approach is not consulted.approach]
            flags += ["--ask-all"] if consulted.can_ask_all else []
            self._err.print(inert(f"{consulted.describe()} Other ways: {', '.join(flags)}."), style="dim")
        figures = phrases.reply_figures(
            answer.reused_tokens, answer.new_tokens, answer.first_token_seconds, answer.tokens_per_second
        )
        footer = (answer.new_tokens and figures, _ENDINGS.get(answer.ending), answer.chat and f"chat {answer.chat}")
        self._err.print(" · ".join(str(each) for each in footer if each), style="dim")

    def _facts(self, facts: dict[str, str]) -> None:
        for label, value in facts.items():
            if value:
                print(f"{label:<11} {inert(value)}")


def _trashed(what: str, target: Cache | Collection) -> str:
    return (
        f"Moved {what} to the Trash. Its text and chats are kept for {KEEP_DAYS} days.\n"
        f"Bring it back with: preheat-cli restore {target.id}\n"
        f"Erase it now with:  preheat-cli delete {target.id} --erase"
    )


def _day(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d}"


def _if_moved(changes: object, id: str) -> dict[str, str]:
    if not (isinstance(changes, Changes) and (old := next(iter(changes.missing + changes.received), ""))):
        return {}
    command = f"preheat-cli update {id} --relink {shlex.quote(old)} NEW"
    missing = {"Missing": phrases.listing(list(changes.missing)), "If it moved": command}
    return missing if changes.missing else {"Link its files": command}


def _totals(caches: Sequence[Cache]) -> tuple[str, str]:
    """Tokens and size."""
    read, total = sum(cache.offset for cache in caches), sum(cache.total_tokens for cache in caches)
    return f"{read:,} of {total:,}" if read < total else f"{total:,}", phrases.size(
        sum(cache.bytes for cache in caches)
    )
