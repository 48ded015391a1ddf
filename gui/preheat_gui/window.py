"""The main window's frame. It imports little, so that it can be shown while the rest is still being imported."""

from collections.abc import Callable

from PySide6.QtCore import QByteArray, QEvent, QSettings, QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QPaintEvent
from PySide6.QtWidgets import QMainWindow

from preheat.store.settings import Home


class MainWindow(QMainWindow):
    painted = Signal()
    activated = Signal()

    def __init__(self, home: Home) -> None:
        super().__init__()
        self.home = home
        self.ui_state = QSettings(str(home.window_settings), QSettings.Format.IniFormat, self)
        self.may_close: Callable[[], bool] = lambda: True
        self.setWindowTitle("Preheat")
        self.setMinimumSize(900, 600)
        self.setUnifiedTitleAndToolBarOnMac(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.resize(QSize(1240, 820).boundedTo(self.screen().availableSize()))
        if isinstance(geometry := self.ui_state.value("geometry"), QByteArray):
            self.restoreGeometry(geometry)

    def bring_to_front(self) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.raise_()
        self.activateWindow()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        self.painted.emit()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.activated.emit()
        super().changeEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.ui_state.setValue("geometry", self.saveGeometry())
        event.setAccepted(self.may_close())
        self.ui_state.sync()
