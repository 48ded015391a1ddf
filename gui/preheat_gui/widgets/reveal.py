"""Shows a file in the system's file browser."""

from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices

from preheat import macos

REVEAL = "Reveal in Finder" if macos.IS_MAC else "Show in Folder"


def reveal(path: Path) -> None:
    if macos.IS_MAC:
        macos.reveal_in_finder(path)
    else:
        QDesktopServices.openUrl(QUrl.fromLocalFile(path.parent))
