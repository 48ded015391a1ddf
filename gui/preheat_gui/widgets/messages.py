"""What a screen shows in place of its content, or above it."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from preheat_gui.widgets.buttons import Choice, button
from preheat_gui.widgets.icons import Icon
from preheat_gui.widgets.labels import Label
from preheat_gui.widgets.layout import clear, column, row


class Banner(QFrame):
    """`tone` is info, warning or danger."""

    def __init__(self, tone: str, text: str, choices: Sequence[Choice] = ()) -> None:
        super().__init__()
        self.setProperty("look", tone)
        icon = Icon("info", 18) if tone == "info" else Icon("warning", 18, tone)
        self.label = Label(text, wrap=True, scale=0.94)
        self.setLayout(row(icon, (self.label, 1), *(button(*choice) for choice in choices), margins=(12, 8, 8, 8)))


class Placeholder(QFrame):
    """An empty, loading or failed state: an icon, a heading, a sentence and what to do about it."""

    def __init__(self, icon_size: int = 56) -> None:
        super().__init__()
        self._icon = Icon("document", icon_size)
        self.heading, self.sentence = Label(scale=1.3, bold=True, wrap=True), Label(quiet=True, wrap=True)
        for label in (self.heading, self.sentence):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._buttons = row()
        self.extras = column()
        centred = (row(None, self._icon, None), self.heading, self.sentence, 8, row(None, self._buttons, None))
        self.setLayout(row(None, (column(None, *centred, self.extras, None), 5), None, margins=16))

    def say(self, icon: str, heading: str, sentence: str = "", choices: Sequence[Choice] = ()) -> None:
        """The first choice is the primary one."""
        self._icon.name, self._icon.tone = icon, "warning" if icon == "warning" else "quiet"
        self._icon.update()
        self.heading.setText(heading)
        self.heading.setVisible(bool(heading))
        self.sentence.setText(sentence)
        clear(self._buttons)
        for number, choice in enumerate(choices):
            self._buttons.addWidget(button(*choice, primary=number == 0))
