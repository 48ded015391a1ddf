"""Shows the selected cell in full: its answer, each part's reply, and its passages."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from preheat import phrases
from preheat.tables.findings import best_supported
from preheat.tables.views import CellState, CellView
from preheat_gui.chat.passage_list import PassageRow
from preheat_gui.source.citation import Citation
from preheat_gui.table.editor import can_be_checked
from preheat_gui.table.model import CellRef
from preheat_gui.widgets.buttons import IconButton, button
from preheat_gui.widgets.labels import Label, LineLabel, caption
from preheat_gui.widgets.layout import clear, column, panel, row, scrolling
from preheat_gui.widgets.messages import Banner

_TONES = {
    CellState.FAILED: "danger",
    CellState.UNANSWERED: "info",
    CellState.INCOMPLETE: "info",
    CellState.ANSWERED: "info",
}
_MOST_PASSAGES, _MOST_PARTS = 4, 30
_NO_PASSAGE = "No passage has this answer. To give it one, select it in the document and choose Use as Passage."


class CellCard(QWidget):
    cited = Signal(Citation)
    old_wanted = Signal()
    new_wanted = Signal()
    passage_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.about, self.reply = LineLabel(quiet=True, scale=0.88), Label(wrap=True, scale=1.15, bold=True)
        self.reply.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.checked, self.use_passage = QCheckBox("Checked"), button("Use as Passage", self.passage_wanted.emit)
        self.correct, self.again = IconButton("edit", "Correct"), IconButton("again", "Answer Again")
        self.chat, self.close_button = IconButton("compose", "Ask in a Chat"), IconButton("close", "Close the cell")
        self._more = column(spacing=4)
        body = scrolling(column(self.reply, self._more, None, margins=(24, 0, 12, 4)), "Cell")
        top = row((self.about, 1), self.close_button, margins=(24, 6, 8, 0))
        tools = (self.checked, None, self.correct, self.again, self.chat)
        self.setLayout(
            column(
                top,
                (body, 1),
                row(self.use_passage, None, margins=(24, 0, 8, 0)),
                row(*tools, spacing=2, margins=(24, 0, 8, 4)),
                spacing=2,
            )
        )
        self.use_passage.hide()

    def show_cell(self, ref: CellRef) -> None:
        shown, cell = ref.cell_view, ref.cell
        is_compared = cell.is_settled and shown.state is CellState.OUT_OF_DATE and not ref.row.has_changed
        self.about.setText(f"{ref.question.text} · {ref.row.name}")
        self.reply.setText(shown.text or ("No note" if ref.question.is_for_notes else "No answer yet"))
        self.reply.setVisible(not is_compared)
        self.checked.setChecked(shown.state in (CellState.CHECKED, CellState.CORRECTED))
        self.checked.setText("Corrected" if shown.state is CellState.CORRECTED else "Checked")
        self.checked.setEnabled(can_be_checked(ref))
        self.correct.setEnabled(not ref.row.is_new)
        self.again.setEnabled(can_be_asked_again(ref))
        clear(self._more)
        if is_compared:
            self._compare(ref)
        else:
            self._explain(ref)

    def _explain(self, ref: CellRef) -> None:
        shown = ref.cell_view
        # The first note of a checked or corrected cell only repeats its state.
        if notes := shown.notes[shown.state in (CellState.CHECKED, CellState.CORRECTED) :]:
            self._more.addWidget(Banner(_TONES.get(shown.state, "warning"), " ".join(notes)))
        for passage in shown.passages[:_MOST_PASSAGES]:
            self._more.addWidget(PassageRow(passage, self.cited.emit))
        if not shown.passages and shown.value and not ref.question.is_for_notes:
            self._more.addWidget(caption(_NO_PASSAGE, wrap=True))
        for line in _reply_lines(ref):
            self._more.addWidget(caption(line, wrap=True))

    def _compare(self, ref: CellRef) -> None:
        """Shows what a person entered beside what the model says now. The old passage may no longer exist."""
        shown = ref.cell_view
        self._more.addWidget(caption(shown.notes[0], wrap=True))
        self._more.addWidget(_version("Yours", shown, button("Keep Mine", self.old_wanted.emit)))
        if shown.newer:
            self._more.addWidget(_version("New", shown.newer, button("Use New", self.new_wanted.emit)))
        else:
            self._more.addWidget(caption("Choose Answer Again to see what the model says now.", wrap=True))


def can_be_asked_again(ref: CellRef) -> bool:
    is_open = not ref.cell.is_settled or ref.cell_view.state is CellState.OUT_OF_DATE
    return is_open and bool(ref.row.parts) and not ref.question.is_for_notes


def _version(name: str, shown: CellView, choice: QWidget) -> QWidget:
    lines = [f"{each.spot}: “{phrases.one_line(each.text, 240)}”" for each in shown.passages[:1]] or ["No passage"]
    lines += [f"Doubtful. {shown.notes[0]}"] if shown.state is CellState.DOUBTFUL and shown.notes else []
    top = row((Label(f"{name}: {phrases.one_line(shown.text, 240)}", bold=True, wrap=True), 1), choice)
    return panel(column(top, *(caption(line, wrap=True) for line in lines), spacing=2, margins=(12, 6, 8, 8)), "info")


def _reply_lines(ref: CellRef) -> list[str]:
    """Returns the model's own replies, unless the cell already shows exactly those words."""
    replies, counted = [finding for finding in ref.cell.findings if finding.reply], best_supported(ref.cell.findings)
    if [finding.reply for finding in replies] == [ref.cell_view.text]:
        return []
    lines = []
    for finding in sorted(replies, key=lambda finding: finding.value is None)[:_MOST_PARTS]:
        weight = " (less well supported)" if finding.value and finding not in counted else ""
        lines.append(f"{finding.extent or 'The model said'}{weight}: {phrases.one_line(finding.reply, 300)}")
    return lines
