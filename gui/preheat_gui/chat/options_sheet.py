"""How replies are drawn, for one model."""

from dataclasses import replace

from PySide6.QtCore import QRegularExpression
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QDialogButtonBox, QDoubleSpinBox, QLineEdit, QWidget

from preheat.conversation import Sampling
from preheat_gui.widgets.buttons import button
from preheat_gui.widgets.dialogs import Sheet
from preheat_gui.widgets.labels import caption
from preheat_gui.widgets.layout import form, named, row

# The field of Sampling, its label, lowest and highest value, decimals, and a hint.
_NUMBERS = (
    ("temperature", "Temperature", 0, 5, 2, "0 always takes the likeliest word."),
    ("top_p", "Top-p", 0, 1, 2, "Lower keeps to likelier words. 1 is off."),
    ("top_k", "Top-k", 0, 1000, 0, "Choose among this many. 0 is off."),
    ("repetition_penalty", "Repetition penalty", 0.5, 2, 2, "Above 1 also discourages quoting."),
    ("max_tokens", "Reply length", 1, 1_000_000, 0, "The most tokens in one reply."),
)


class OptionsSheet(Sheet):
    def __init__(self, parent: QWidget, chosen: Sampling, defaults: Sampling) -> None:
        super().__init__(parent, "Reply Options", "Save")
        self._chosen, self._defaults = chosen, defaults
        self._boxes: dict[str, QDoubleSpinBox] = {}
        fields = form()
        for name, label, low, high, decimals, hint in _NUMBERS:
            box = self._boxes[name] = named(QDoubleSpinBox(decimals=decimals, minimum=low, maximum=high), label)
            box.setSingleStep(0.05 if decimals else 1)
            box.setGroupSeparatorShown(True)
            box.setFixedWidth(104)
            fields.addRow(label, row(box, (caption(hint), 1), spacing=12))
        self._seed = named(QLineEdit(placeholderText="Random"), "Seed")
        self._seed.setValidator(QRegularExpressionValidator(QRegularExpression("[0-9]{0,18}"), self))
        self._seed.setFixedWidth(104)
        fields.addRow("Seed", row(self._seed, (caption("The same seed gives the same reply."), 1), spacing=12))
        self.buttons.addButton(
            button("Model’s Defaults", lambda: self._show(Sampling())), QDialogButtonBox.ButtonRole.ResetRole
        )
        self.set_body(fields, 540)
        self._show(chosen)

    def sampling(self) -> Sampling:
        """Only what differs from the model's defaults."""
        values = {name: box.value() if box.decimals() else int(box.value()) for name, box in self._boxes.items()}
        own = {name: None if value == getattr(self._defaults, name) else value for name, value in values.items()}
        return replace(self._chosen, seed=int(self._seed.text()) if self._seed.text() else None, **own)  # type: ignore[arg-type]

    def _show(self, sampling: Sampling) -> None:
        for name, box in self._boxes.items():
            value = getattr(sampling, name)
            box.setValue(getattr(self._defaults, name) if value is None else value)
        self._seed.setText("" if sampling.seed is None else str(sampling.seed))
