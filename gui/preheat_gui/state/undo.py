"""Undoes deletions and changes to tables, the latest first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from preheat.manage.delete import Delete, EraseDeleted, Restore
from preheat.store.reviews import undo_change
from preheat.store.tables import TableUndo
from preheat_gui.state.io_queue import IoQueue
from preheat_gui.state.jobs import Job, JobTracker
from preheat_gui.state.library_state import LibraryState

_MOST_STEPS = 200


@dataclass(frozen=True)
class _Step:
    """It has either the ids of what was `deleted`, or what takes back a change to a `table`."""

    title: str
    deleted: tuple[str, ...] = ()
    table: TableUndo | None = None


class UndoStack(QObject):
    """`deleted` carries a description and the deleted ids. `restored` carries an id and its owner's id.

    `table_changed` carries the `TableUndo` that has just been applied. Only changes to tables can be redone.
    """

    changed = Signal()
    deleted = Signal(str, list)
    restored = Signal(str, str)
    table_changed = Signal(object)

    def __init__(self, jobs: JobTracker, library_state: LibraryState, io_queue: IoQueue, parent: QObject) -> None:
        super().__init__(parent)
        self._jobs, self._library_state, self._io_queue = jobs, library_state, io_queue
        self._steps: list[_Step] = []
        self._undone: list[_Step] = []
        jobs.job_ended.connect(self._follow_erasure)

    @property
    def is_possible(self) -> bool:
        return bool(self._steps)

    @property
    def title(self) -> str:
        return self._steps[-1].title if self._steps else ""

    def push(self, what: str, ids: Sequence[str]) -> None:
        self._push(_Step("Delete", tuple(ids)))
        self.deleted.emit(what, list(ids))
        self.changed.emit()

    def push_table_change(self, title: str, undo: TableUndo) -> None:
        self._push(_Step(title, table=undo))

    def undo(self) -> None:
        """A change that is still being saved becomes a step first."""
        self._io_queue.run(lambda: None, self, lambda _: self._take(self._steps, self._undone))

    def redo(self) -> None:
        self._io_queue.run(lambda: None, self, lambda _: self._take(self._undone, self._steps))

    def restore(self, ids: Sequence[str]) -> None:
        self.forget(ids)
        for id in ids:
            self._jobs.submit(Restore(id), "Restoring").finished.connect(partial(self._on_restored, id))

    def forget(self, ids: Sequence[str]) -> None:
        steps = (replace(step, deleted=tuple(id for id in step.deleted if id not in ids)) for step in self._steps)
        self._steps[:] = [step for step in steps if step.deleted or step.table]
        self.changed.emit()

    def has(self, ids: Sequence[str]) -> bool:
        return any(id in step.deleted for step in self._steps for id in ids)

    def _push(self, step: _Step) -> None:
        self._steps[:] = [*self._steps[1 - _MOST_STEPS :], step]
        self._undone.clear()

    def _take(self, steps: list[_Step], opposite: list[_Step]) -> None:
        """Applies the last of the steps, and puts what reverses it on the opposite stack."""
        if not steps:
            return
        if not (change := (step := steps.pop()).table):
            self.restore(step.deleted)
            return

        def finish(reverse: TableUndo) -> None:
            opposite.append(replace(step, table=reverse))
            self.table_changed.emit(change)

        self._library_state.edit(partial(undo_change, undo=change), finish)

    def _follow_erasure(self, job: Job) -> None:
        """The old cells that a step holds could bring erased text back."""
        if isinstance(job.request, EraseDeleted) or (isinstance(job.request, Delete) and job.request.erase):
            self._steps[:] = [step for step in self._steps if step.deleted]
            self._undone.clear()

    def _on_restored(self, id: str, owner: Any) -> None:
        self.restored.emit(id, owner.id)
        self.changed.emit()
