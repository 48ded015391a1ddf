"""Banners, which a screen shows above its content, and placeholders, which it shows instead of it."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QWidget

from preheat_gui.widgets.buttons import ButtonRow, ButtonSpec
from preheat_gui.widgets.icons import Icon
from preheat_gui.widgets.labels import Label
from preheat_gui.widgets.layout import Margins, centre, clear, column, row

_PLACEHOLDER_WIDTH = 440


class BannerSpec(NamedTuple):
    """Describes a banner. `tone` is info, warning or danger."""

    tone: str
    text: str
    buttons: Sequence[ButtonSpec] = ()


class Banner(QFrame):
    def __init__(self, tone: str, text: str) -> None:
        super().__init__()
        self.setProperty("look", tone)
        icon = Icon("info", 18) if tone == "info" else Icon("warning", 18, tone)
        self.label, self.buttons = Label(text, wrap=True, scale=0.94), ButtonRow()
        self.setLayout(row(icon, (self.label, 1), self.buttons, margins=(12, 8, 8, 8)))


class BannerArea(QWidget):
    """Shows banners in a column, and is hidden while it has none. Showing the same texts again keeps the widgets."""

    def __init__(self, margins: Margins = 0) -> None:
        super().__init__()
        self.banners: list[Banner] = []
        self._column = column(margins=margins)
        self.setLayout(self._column)
        self.hide()

    def show_banners(self, *specs: BannerSpec) -> None:
        if [spec[:2] for spec in specs] != [(each.property("look"), each.label.text()) for each in self.banners]:
            clear(self._column)
            self.banners = [Banner(spec.tone, spec.text) for spec in specs]
            for banner in self.banners:
                self._column.addWidget(banner)
        for banner, spec in zip(self.banners, specs, strict=True):
            banner.buttons.show_buttons(spec.buttons)
        self.setVisible(bool(specs))

    def show_warnings(self, *texts: str) -> None:
        self.show_banners(*(BannerSpec("warning", text) for text in texts if text))


class Placeholder(QFrame):
    """Shows an empty, loading or failed state with an icon, a heading, a sentence and buttons."""

    def __init__(self, icon_size: int = 56) -> None:
        super().__init__()
        self._icon = Icon("document", icon_size)
        self.heading, self.sentence = Label(scale=1.3, bold=True, wrap=True), Label(quiet=True, wrap=True)
        for label in (self.heading, self.sentence):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._buttons = ButtonRow(has_primary=True)
        self.extras = column()
        words = centre(column(row(None, self._icon, None), self.heading, self.sentence), _PLACEHOLDER_WIDTH, margins=0)
        extras = centre(self.extras, _PLACEHOLDER_WIDTH, margins=0)
        self.setLayout(column(None, words, 8, row(None, self._buttons, None), extras, None, margins=16))

    def show_message(self, icon: str, heading: str, sentence: str = "", buttons: Sequence[ButtonSpec] = ()) -> None:
        """Replaces the contents. The first button is the primary one."""
        self._icon.name, self._icon.tone = icon, "warning" if icon == "warning" else "quiet"
        self._icon.update()
        self.heading.setText(heading)
        self.heading.setVisible(bool(heading))
        self.sentence.setText(sentence)
        self._buttons.show_buttons(buttons)
