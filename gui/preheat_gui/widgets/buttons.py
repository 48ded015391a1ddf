"""Push buttons, icon buttons, disclosures and segmented controls."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QButtonGroup, QFrame, QHBoxLayout, QMenu, QPushButton, QSizePolicy, QToolButton

from preheat_gui import theme
from preheat_gui.triggers import bind_keys
from preheat_gui.widgets.icons import draw_icon
from preheat_gui.widgets.layout import clear, row, styled

# A button's title and its action.
ButtonSpec = tuple[str, Callable[[], object]]

_ICON = 18


def button(text: str, action: Callable[[], object], *, primary: bool = False) -> QPushButton:
    widget = QPushButton(text)
    widget.setAutoDefault(False)
    widget.setDefault(primary)
    widget.clicked.connect(lambda: action())
    return widget


def flat_button(text: str, look: str) -> QToolButton:
    widget = styled(QToolButton(), look)
    widget.setText(text.replace("&", "&&"))
    widget.setFont(theme.font())
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return widget


class ButtonRow(QHBoxLayout):
    """Keeps its buttons while their titles stay the same, since a button that is replaced during a click loses it."""

    def __init__(self, *, has_primary: bool = False) -> None:
        super().__init__()
        self._has_primary, self._actions = has_primary, dict[str, Callable[[], object]]()

    def show_buttons(self, buttons: Sequence[ButtonSpec]) -> None:
        before, self._actions = self._actions, dict(buttons)
        if list(before) != list(self._actions):
            clear(self)
            for number, text in enumerate(self._actions):
                self.addWidget(button(text, partial(self._run, text), primary=self._has_primary and number == 0))

    def _run(self, text: str) -> None:
        self._actions[text]()


class IconButton(QToolButton):
    """`name` is the button's tooltip and accessible name. With `labelled`, it is also drawn as the title."""

    def __init__(
        self, icon: str, name: str, action: Callable[[], object] | QMenu | None = None, *, labelled: bool = False
    ) -> None:
        super().__init__()
        self._labelled = labelled
        self.setProperty("look", "icon")
        self.setFont(theme.font())
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.show_as(icon, name)
        if isinstance(action, QMenu):
            self.setMenu(action)
            self.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        elif action:
            self.clicked.connect(lambda: action())

    def show_as(self, icon: str, name: str) -> None:
        self._icon = icon
        self.setAccessibleName(name)
        self.setToolTip("" if self._labelled else name)
        self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        label_width = self.fontMetrics().horizontalAdvance(self.accessibleName()) + 8 if self._labelled else 0
        return QSize(28 + label_width, 28)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        colours = theme.colours()
        colour = colours.quiet if self.isEnabled() else colours.line
        on_accent = QColor("white") if self.isEnabled() else colours.base
        with QPainter(self) as painter:
            area = QRectF(5, (self.height() - _ICON) / 2, _ICON, _ICON)
            draw_icon(painter, self._icon, on_accent if self.property("look") == "send" else colour, area)
            if self._labelled:
                painter.setPen(colours.text if self.isEnabled() else colours.quiet)
                text_area = self.rect().adjusted(27, 0, 0, 0)
                painter.drawText(text_area, Qt.AlignmentFlag.AlignVCenter, self.accessibleName())


class Disclosure(IconButton):
    def __init__(self, name: str) -> None:
        super().__init__("right", name, labelled=True)
        self.setCheckable(True)
        self.toggled.connect(lambda is_open: self.show_as("down" if is_open else "right", self.accessibleName()))


class SegmentedControl(QFrame):
    changed = Signal(int)

    def __init__(self, titles: Sequence[str]) -> None:
        super().__init__()
        self.setProperty("look", "segments")
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self._group = QButtonGroup(self)
        for number, title in enumerate(titles):
            self._group.addButton(segment := flat_button(title, "segment"), number)
            segment.setCheckable(True)
            segment.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        bind_keys(self, {"Left": partial(self._step, -1), "Right": partial(self._step, 1)})
        self.setLayout(row(*self._group.buttons(), spacing=0, margins=1))
        self._group.idToggled.connect(self._follow)
        self.choose(0)

    @property
    def current(self) -> int:
        return self._group.checkedId()

    def has_segment(self, number: int) -> bool:
        return not self._group.button(number).isHidden()

    def show_segment(self, number: int, has_segment: bool) -> None:
        self._group.button(number).setVisible(has_segment)
        if self.current == number and not has_segment:
            self.choose(0)

    def rename(self, number: int, title: str) -> None:
        self._group.button(number).setText(title)

    def choose(self, number: int) -> None:
        self._group.button(number).setChecked(True)

    def _follow(self, number: int, is_on: bool) -> None:
        """Lets only the selected segment take the focus, since a focus ring would make another look selected."""
        segment = self._group.button(number)
        segment.setFocusPolicy(Qt.FocusPolicy.TabFocus if is_on else Qt.FocusPolicy.NoFocus)
        if is_on:
            if any(each.hasFocus() for each in self._group.buttons()):
                segment.setFocus()
            self.changed.emit(number)

    def _step(self, by: int) -> None:
        offered = [number for number in range(len(self._group.buttons())) if self.has_segment(number)]
        self.choose(offered[(offered.index(self.current) + by) % len(offered)])
