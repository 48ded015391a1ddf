"""Sets a limit on the library's size. It applies only once it is confirmed, since it frees caches at once."""

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QWidget

from preheat import phrases
from preheat.ingest.space import KeepWithinLimit
from preheat_gui.state.app import AppState
from preheat_gui.widgets.dialogs import Sheet
from preheat_gui.widgets.labels import Label
from preheat_gui.widgets.layout import column, named, row

_GIGABYTE = 1_000_000_000
_ABOUT = (
    "Over the limit, Preheat frees the caches that were used least recently, and says which. Their text, chats and "
    "tables stay. It never frees one that is kept up to date, is in use, or does not hold its text."
)


class LimitSheet(Sheet):
    def __init__(self, parent: QWidget, state: AppState) -> None:
        super().__init__(parent, "Limit on Space", "Set")
        self._state, limit, used = state, state.settings.space_limit_bytes, state.library.total_bytes
        self.has_limit = QCheckBox("Keep the caches under")
        self.gigabytes = named(QDoubleSpinBox(minimum=0.1, maximum=100_000, decimals=1, suffix=" GB"), "Limit")
        self.gigabytes.setValue(limit / _GIGABYTE if limit else max(20, round(2 * used / _GIGABYTE)))
        self.has_limit.toggled.connect(self.gigabytes.setEnabled)
        self.has_limit.setChecked(True)
        about = Label(f"{_ABOUT} They now take {phrases.size(used)}.", quiet=True, wrap=True)
        self.set_body(column(row(self.has_limit, self.gigabytes, None), about), 440)

    def accept(self) -> None:
        state = self._state
        self.gigabytes.interpretText()
        limit = round(self.gigabytes.value() * _GIGABYTE) if self.has_limit.isChecked() else None
        state.preferences.change(space_limit_bytes=limit)
        # The queue has written the setting by the time that this is called.
        state.io_queue.run(lambda: None, state, lambda _: state.jobs.submit(KeepWithinLimit(), "Checking the limit"))
        super().accept()
