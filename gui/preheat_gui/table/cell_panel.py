"""The panel under a table: the selected cell, and its document open at the passage."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSplitter

from preheat.tables.views import CellState
from preheat_gui.source.citation import Citation, citation_of
from preheat_gui.source.pane import SourcePane
from preheat_gui.state.app import AppState
from preheat_gui.table.card import CellCard
from preheat_gui.table.editor import TableEditor
from preheat_gui.table.model import CellRef
from preheat_gui.triggers import delayed

# The pause keeps the arrow keys from rendering the page of every cell that they pass.
_PAUSE_MILLISECONDS = 120
_CARD_WIDTH, _NARROWEST_CARD = 344, 296


class CellPanel(QSplitter):
    changed = Signal()

    def __init__(self, state: AppState, editor: TableEditor) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=1)
        self.card, self.source = CellCard(), SourcePane(state, is_wide=True)
        self._editor = editor
        self._ref: CellRef | None = None
        self._timer = delayed(self, _PAUSE_MILLISECONDS, self._open_source)
        self.addWidget(self.card)
        self.addWidget(self.source)
        self.setStretchFactor(1, 1)
        self.card.setMinimumWidth(_NARROWEST_CARD)
        self.setSizes([_CARD_WIDTH, 2 * _CARD_WIDTH])
        self.card.cited.connect(self._open_other)
        self.card.passage_wanted.connect(self.use_passage)
        self.source.selection_changed.connect(self._follow_selection)
        self.hide()

    @property
    def can_use_passage(self) -> bool:
        """Whether the source marks another passage than the cell's own."""
        ref = self._ref
        is_answer = ref and ref.cell_view.value and ref.cell_view.state not in (CellState.NOTE, CellState.OUT_OF_DATE)
        return bool(is_answer) and not self._timer.isActive() and self.source.selection() is not None

    def show_cell(self, ref: CellRef | None) -> None:
        before, self._ref = self._ref, ref
        self.setVisible(ref is not None)
        if ref and ref != before:
            self.card.show_cell(ref)
            if not before or _citations(before) != _citations(ref) or before.cell.id != ref.cell.id:
                self._timer.start()
            self._follow_selection()

    def use_passage(self) -> None:
        if self._ref and self.can_use_passage and (chosen := self.source.selection()):
            self._editor.choose_passage(self._ref, chosen)

    def _open_source(self) -> None:
        if self._ref and (citations := _citations(self._ref)):
            self.source.show_citation(*citations)
        else:
            self.source.dismiss()

    def _open_other(self, citation: Citation) -> None:
        self.source.show_citation(citation, selects=bool(self._ref and citation != _citations(self._ref)[0]))

    def _follow_selection(self) -> None:
        self.card.use_passage.setVisible(self.can_use_passage)
        self.changed.emit()


def _citations(ref: CellRef) -> list[Citation]:
    """Returns the cell's passage, and then the start of its document in case that passage has gone."""
    caches = [part.cache for part in ref.row.parts]
    passages = (ref.cell_view.newer or ref.cell_view).passages[:1]
    own = [citation_of(each) for each in passages if each.cache in caches]
    return own + [Citation("", 0, cache=cache) for cache in caches[:1]]
