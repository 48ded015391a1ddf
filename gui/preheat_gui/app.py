"""Starts the application."""

import argparse
import logging
import os
import signal
import sys
import traceback
from types import TracebackType

from PySide6.QtCore import QEvent, QObject, QSocketNotifier, Qt, QTimer
from PySide6.QtGui import QFileOpenEvent, QIcon
from PySide6.QtWidgets import QApplication

from preheat import macos
from preheat.errors import PreheatError
from preheat.store.settings import Home
from preheat.version import __version__
from preheat_gui import help, theme
from preheat_gui.instance import Instance
from preheat_gui.window import MainWindow
from preheat_resources import resource

# A drop of several files on the Dock icon arrives as one event for each.
_GATHER_MILLISECONDS = 100


class Application(QApplication):
    def __init__(self) -> None:
        super().__init__(["Preheat"])
        self.window: MainWindow | None = None
        self._opened: list[str] = []
        self.setApplicationName("Preheat")
        self.setApplicationVersion(__version__)
        self.setWindowIcon(QIcon(str(resource("icons/app.svg"))))
        self.styleHints().colorSchemeChanged.connect(self._follow_system, Qt.ConnectionType.QueuedConnection)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent):
            self.open_soon([event.file()])
        elif event.type() == QEvent.Type.ApplicationPaletteChange and getattr(self, "window", None):
            QTimer.singleShot(0, self, theme.restyle)
        return super().event(event)

    def open_soon(self, paths: list[str]) -> None:
        self._opened += paths
        QTimer.singleShot(_GATHER_MILLISECONDS, self, self._open)

    def _open(self) -> None:
        paths, self._opened = self._opened, []
        if self.window and paths:
            self.window.come_forward(paths)

    def _follow_system(self) -> None:
        if self.window:
            theme.set_appearance(self.window.state.settings.appearance)


def prepare(appearance: str = "system") -> None:
    """Settings of the whole process, for whoever has made the application."""
    # The worker runs Python too; by default each call from Qt could wait 5 ms for its turn.
    sys.setswitchinterval(0.0005)
    if not macos.IS_MAC:
        QApplication.setStyle("Fusion")
    theme.set_appearance(appearance)


def main() -> None:
    parser = argparse.ArgumentParser("preheat", description="Read a long document once, and ask about it at once.")
    parser.add_argument("paths", nargs="*", metavar="PATH", help="documents, folders or cache files to open")
    parser.add_argument("--self-test", action="store_true", help="drive the window through its main tasks, and exit")
    parser.add_argument("--model", help="the model for the self-test")
    parser.add_argument("--version", action="version", version=__version__)
    arguments = parser.parse_args()
    if arguments.model and not arguments.self_test:
        parser.error("--model goes with --self-test")
    if not macos.IS_MAC and not {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"} & os.environ.keys():
        if not arguments.self_test:
            sys.exit("There is no display to open the window on. Use preheat-cli here.")
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    app = Application()
    if arguments.self_test:
        from preheat_gui.self_test import self_test

        prepare()
        sys.exit(self_test(arguments.model))
    try:
        sys.exit(_run(app, Home(), [os.path.abspath(path) for path in arguments.paths]))
    except PreheatError as error:
        sys.exit(str(error))


def _run(app: Application, home: Home, paths: list[str]) -> int:
    home.make(home.logs)
    instance = Instance(home, app)
    if not instance.claim(paths):
        return 0
    help.start_log(home)
    try:
        prepare(home.settings().appearance)
    except PreheatError:  # The window will say what is wrong with the settings.
        prepare()
    app.window = window = MainWindow(home)
    instance.called.connect(window.come_forward)
    sys.excepthook = lambda kind, error, trace: _report(window, error, trace)
    _close_on_signals(window)
    window.show()
    app.open_soon(paths)
    status = app.exec()
    window.state.shut_down()
    instance.release()
    return status


def _report(window: MainWindow, error: BaseException, trace: TracebackType | None) -> None:
    """Whatever a slot raises ends up here: a refusal gets a row, and only a bug gets a dialog."""
    if isinstance(error, PreheatError):
        window.job_bar.tell("", str(error), failed=True)
        return
    text = "".join(traceback.format_exception(type(error), error, trace))
    logging.getLogger(__name__).error(text)
    help.show_bug(window, text)


def _close_on_signals(window: QObject) -> None:
    """Ctrl-C and a logout save like Quit does. The pipe wakes Qt's loop, so that Python can run the handler."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)
    QSocketNotifier(reading, QSocketNotifier.Type.Read, window).activated.connect(lambda: os.read(reading, 64))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: QTimer.singleShot(0, window, QApplication.closeAllWindows))
