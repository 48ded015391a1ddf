"""What Qt's Cocoa plug-in makes of the window, by the rules in its source."""

import subprocess
import sys

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtGui import Qt as GuiQt
from PySide6.QtWidgets import QMessageBox

from preheat_gui.widgets.dialogs import confirm
from preheat_gui.widgets.reveal import reveal

# AppKit sends each argument as a file, and Qt passes on those that are not among its own.
LAUNCH = """
import sys
from types import SimpleNamespace
from PySide6.QtGui import QFileOpenEvent
from preheat import macos
from preheat_gui.app import Application

macos.IS_MAC = True
app = Application()
for path in [*sys.orig_argv[1:], "/dropped on the Dock.pdf"]:
    if path not in app.arguments():
        app.sendEvent(app, QFileOpenEvent(path))
print(app._opened)
"""
TYPING_KEYS = ["Ctrl+Backspace", "Ctrl+Del", "Ctrl+Left", "Ctrl+Right", "Ctrl+Up", "Ctrl+Down"]


def test_only_real_drops_are_opened_at_the_launch(tmp_path):
    (script := tmp_path / "prehéat").write_text(LAUNCH)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.stdout == "['/dropped on the Dock.pdf']\n", done.stderr


def test_no_menu_item_takes_a_key_that_typing_needs_and_the_edit_items_reach_panels(mac, start):
    actions = start().workspace.menus.findChildren(QAction)
    for action in actions:
        assert action.shortcutContext() == Qt.ShortcutContext.WindowShortcut, action.text()
        for keys in action.shortcuts():
            has_command = keys[0].keyboardModifiers() & Qt.KeyboardModifier.ControlModifier
            assert (has_command or "Manual" in action.text()) and keys not in map(QKeySequence, TYPING_KEYS)
    roles = {action.text(): action.menuRole().name for action in actions if action.menuRole().name != "NoRole"}
    assert roles == {
        **dict.fromkeys(["Cut", "Copy", "Paste", "Select All"], "TextHeuristicRole"),
        "Settings…": "PreferencesRole",
        "Quit Preheat": "QuitRole",
        "About Preheat": "AboutRole",
    }


def test_a_question_can_be_a_native_alert_whatever_it_names(mac, start, monkeypatch):
    user, boxes = start(), []
    monkeypatch.setattr(QMessageBox, "show", lambda box: boxes.append(box))
    for name in ("<b>Lease</b>", "a &lt; b", "<!DOCTYPE html><p>"):
        confirm(user.workspace, name, name, "Erase", print, otherwise=("Keep", print))
        box = boxes.pop()
        assert not any(map(GuiQt.mightBeRichText, (box.text(), box.informativeText())))
        assert box.text().replace("\u2060", "") == name and not box.testAttribute(Qt.WidgetAttribute.WA_StyleSheet)


def test_reveal_asks_finder(mac, tmp_path):
    reveal(tmp_path / "-a b.txt")
    assert mac.commands()[0][::2] == ["open", f"-R {tmp_path}/-a b.txt"]
