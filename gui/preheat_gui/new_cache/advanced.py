"""The advanced options of the New Cache sheet."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QSpinBox, QWidget

from preheat.results import Estimate
from preheat.sources.gather import absolute
from preheat.store.record import Recipe
from preheat_gui.widgets import dialogs
from preheat_gui.widgets.buttons import IconButton
from preheat_gui.widgets.labels import Label, caption
from preheat_gui.widgets.layout import column, named, panel, row

PRECISIONS = {"Full": None, "8-bit": 8, "4-bit": 4}
FEWER_BITS = "Fewer bits make the cache about two or four times smaller, and replies a little less exact."
_LIMIT = "Keeps only this many tokens. The model forgets all earlier text, and cannot answer about it."


class AdvancedOptions(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.precision = named(QComboBox(), "KV precision")
        self.precision.addItems(list(PRECISIONS))
        self.max_size = _number("Maximum KV size", "No limit", 10_000_000, 1024)
        self.chunk = _number("Chunk size", "Automatic", 65_536, 64)
        self.adapter = named(QLineEdit(placeholderText="None", clearButtonEnabled=True), "LoRA adapter")
        choose_adapter = partial(dialogs.choose_folder, self, "Choose an Adapter", self._set_adapter)
        choose = IconButton("more", "Choose an adapter", choose_adapter)
        self._precision_part, self._size_part = _option(self.precision, FEWER_BITS), _option(self.max_size, _LIMIT)
        chunk_part = _option(self.chunk, "Larger chunks can be faster, but take more memory and are slower to stop.")
        adapter_part = column(Label("LoRA adapter"), row((self.adapter, 1), choose, spacing=4), spacing=4)
        self.setLayout(column(self._precision_part, self._size_part, chunk_part, adapter_part, spacing=12))
        for signal in (self.precision.currentIndexChanged, self.max_size.valueChanged, self.chunk.valueChanged):
            signal.connect(self._emit_changed)
        self._committed_adapter = ""
        self.adapter.editingFinished.connect(self.commit)
        self.show_supported(None)

    def recipe(self, instructions: str) -> Recipe:
        adapter = absolute([self.adapter.text().strip()])[0] if self.adapter.text().strip() else None
        bits = PRECISIONS[self.precision.currentText()]
        return Recipe(instructions, adapter, self.chunk.value() or None, bits, self.max_size.value() or None)

    def show_supported(self, estimate: Estimate | None) -> None:
        """Shows the options that the model's layers support. An option that is set stays, so that it can be unset."""
        self._precision_part.setVisible(bool(estimate and estimate.can_quantise) or self.precision.currentIndex() > 0)
        self._size_part.setVisible(bool(estimate and estimate.can_limit_size) or self.max_size.value() > 0)

    def commit(self) -> None:
        """Applies a typed adapter path. On a Mac, clicking a button does not move the focus or end the editing."""
        if self.adapter.text() != self._committed_adapter:
            self._emit_changed()

    def _emit_changed(self) -> None:
        self._committed_adapter = self.adapter.text()
        self.precision.setEnabled(not self.max_size.value())
        self.max_size.setEnabled(not self.precision.currentIndex())
        self.changed.emit()

    def _set_adapter(self, folder: str) -> None:
        self.adapter.setText(folder)
        self._emit_changed()


def _number(name: str, when_zero: str, most: int, step: int) -> QSpinBox:
    box = named(QSpinBox(minimum=0, maximum=most, singleStep=step), name)
    box.setSpecialValueText(when_zero)
    box.setGroupSeparatorShown(True)
    return box


def _option(control: QWidget, trade_off: str) -> QWidget:
    control.setFixedWidth(120)
    return panel(column(row(Label(control.accessibleName()), None, control), caption(trade_off, wrap=True), spacing=4))
