"""Decides which banners are shown at the top of a target's page."""

import os
from collections.abc import Iterator
from functools import partial

from preheat import phrases
from preheat.store.listing import NOT_OPENED, State
from preheat.store.record import made_by_another_mlx_lm
from preheat.store.target import Target, TargetKind
from preheat_gui.commands import Commands
from preheat_gui.state.app import AppState
from preheat_gui.widgets.buttons import ButtonSpec
from preheat_gui.widgets.messages import BannerSpec

_NOT_READ_YET = "The model has not read this yet, so it cannot answer questions about it."
_TEXT_ONLY = "Only the text, chats and tables are saved. Before you can ask, the model has to read the text."
_PAUSED = "An update or rebuild is unfinished. Until a document is finished, replies come from its old version."
_UNVERIFIED = "Unverified: this imported cache does not name its model’s weights. Other weights give wrong replies."


class PageBanners:
    """Lists a target's problems, each with the buttons that fix it. The buttons are left out while a job reads it."""

    def __init__(self, target: Target, state: AppState, commands: Commands, *, shows_progress: bool) -> None:
        """If the page `shows_progress`, no banner repeats how much has been read."""
        self._target, self._commands, self._shows_progress = target, commands, shows_progress
        self._is_reading = bool(state.library.build_of(target.id))
        self._changes, self._upkeep = state.sources.changes.get(target.id), state.library.upkeep_of(target.id)
        self._state, self._is_gone = state, target.id in state.sources.gone

    def all(self) -> list[BannerSpec]:
        return [each._replace(buttons=()) if self._is_reading else each for each in self._problems()]

    def _problems(self) -> Iterator[BannerSpec]:
        target, commands = self._target, self._commands
        damaged = next((cache for cache in target.caches if cache.state is State.DAMAGED), None)
        if damaged and target.cache:
            buttons = [*self._rebuild(target), self._trash([target])]
            yield BannerSpec("danger", f"This cache cannot be used. {damaged.problem}", buttons)
            return
        resume = ("Resume" if target.offset else "Read Now", partial(commands.resume, target))
        update = partial(commands.update, target)
        is_only_paused = target.update_paused and target.offset == target.total_tokens
        upkeep = self._upkeep
        has_changed = self._changes and self._changes.are_in_the_files and not self._is_gone
        is_following = upkeep and not upkeep.pause and (upkeep.is_updating or has_changed)
        if target.state is State.PARTIAL and not (is_only_paused or self._shows_progress or is_following):
            yield BannerSpec("info" if self._is_reading else "warning", self._progress(), [resume])
        if upkeep and is_following and not self._is_reading:
            text = f"{upkeep.wait or 'Preheat is reading them again.'} Until then, replies may come from the old text."
            yield BannerSpec(
                "info", f"The sources have changed. {text}", [("Update Now", update)] if upkeep.wait else []
            )
        elif target.update_paused and not self._is_reading:
            yield BannerSpec("warning", _PAUSED, [("Discard…", partial(commands.discard_update, target)), resume])
        elif upkeep and upkeep.pause and not (self._is_reading or target.is_unfinished):
            update_all = ("Update", partial(commands.update, self._state.library.targets.get(upkeep.id, target)))
            yield BannerSpec("warning", f"Keep Up to Date is paused. {upkeep.pause}", [*self._locate(), update_all])
        elif not self._is_reading:
            yield from self._changed_sources(("Update", update))
        if not (self._is_reading or target.is_unfinished):
            yield from self._amendments()
        if target.problem not in ("", NOT_OPENED):
            yield BannerSpec("warning", target.problem, [("Try Again", update)])
        if damaged:
            text = f"“{damaged.name}” is damaged, so questions skip it. {damaged.problem}"
            yield BannerSpec("danger", text, self._rebuild(Target.of_cache(damaged)))
        elif target.cache and not target.cache.verified:
            yield BannerSpec("info", _UNVERIFIED)
        elif old := min(filter(made_by_another_mlx_lm, {c.mlx_lm for c in target.caches if c.has_text}), default=""):
            text = f"This was read with mlx-lm {old}. Rebuild it to get any fixes made since."
            yield BannerSpec("info", text, self._rebuild(target))

    def _amendments(self) -> Iterator[BannerSpec]:
        edit, names = self._commands.edit, {each.id: each.name for each in self._target.documents}
        for id, own in list(edit.suggested_joins(self._target).items())[:1]:
            amendments = phrases.listing([f"“{phrases.one_line(names[each], 60)}”" for each in own], 3)
            text = f"{amendments} may amend “{phrases.one_line(names[id], 60)}”, but is read apart from it."
            buttons = [
                ("Keep Apart", partial(edit.decline_join, own)),
                ("Read Together…", partial(edit.read_together, id)),
            ]
            yield BannerSpec("warning", text, buttons)

    def _rebuild(self, target: Target) -> list[ButtonSpec]:
        return [("Rebuild…", partial(self._commands.rebuild, [target]))] if target.has_text else []

    def _locate(self) -> list[ButtonSpec]:
        edit = self._commands.edit
        return [("Locate…", partial(edit.locate_sources, self._target))] if edit.missing(self._target) else []

    def _trash(self, targets: list[Target]) -> ButtonSpec:
        return "Move to Trash…", partial(self._commands.storage.delete, targets)

    def _progress(self) -> str:
        if not self._target.offset:
            return _NOT_READ_YET if self._is_reading else _TEXT_ONLY
        share = phrases.share(self._target.offset, self._target.total_tokens)
        if self._is_reading:
            return f"The model is still reading. Until it finishes, replies use only what is saved: {share}."
        return f"So far {share} has been read. Replies cannot use the rest."

    def _changed_sources(self, update: ButtonSpec) -> Iterator[BannerSpec]:
        target, changes = self._target, self._changes
        documents = self._state.library.documents_of(target) if target.kind is TargetKind.COLLECTION else []
        gone = [each for each in documents if each.id in self._state.sources.gone]
        if 0 < len(gone) < len(documents):
            names = phrases.listing([f"“{phrases.one_line(each.name, 60)}”" for each in gone], 3)
            text = f"The file of {names} has" if len(gone) == 1 else f"The files of {names} have"
            buttons = [self._trash(gone), *self._locate()]
            yield BannerSpec("info", f"{text} gone. Replies still use the text as it was read.", buttons)
        elif name := os.path.basename(self._commands.edit.missing(target)):
            text = f"The source “{name}” is no longer where it was. Replies come from the text as it was read."
            yield BannerSpec("warning", text, [*self._locate(), *([update] if changes and not self._is_gone else [])])
            return
        if changes:
            opening = "The sources have changed since they were read. " if changes.are_in_the_files else ""
            keep = (
                []
                if self._upkeep
                else [("Keep Up to Date", partial(self._commands.keep_current, [self._target], True))]
            )
            yield BannerSpec("warning", opening + phrases.one_line(changes.describe(2), 200), [*keep, update])
