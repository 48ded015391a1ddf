import errno
import os
from dataclasses import replace
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QComboBox,
    QDialog,
    QHeaderView,
    QLabel,
    QLineEdit,
    QPlainTextEdit,
    QWidget,
)

from preheat import macos
from preheat.runtime import plan
from preheat.store.settings import Home
from preheat.waiting import WaitingList
from preheat_gui import theme
from preheat_gui.storage.export_sheet import ExportSheet
from preheat_gui.widgets.dialogs import Sheet
from tests.support import tiny
from tests.support.driving import flip_byte, library_of, stop_after

PLAIN = Qt.TextFormat.PlainText


@pytest.fixture
def cache(preheat, llama, folder):
    return preheat.create(folder, model=llama, name="Lease")


def test_sort_rename_note_and_delete_several(start, preheat, cache, models):
    preheat.create(text="Short", model=models("mamba"), name="Zoo")
    preheat.create(text=tiny.prose(20), model=models(), name="Manual")
    user = start()
    assert user.names() == ["Manual", "Zoo", "Lease"] and user.sees("3 caches · ")
    for order, names in (("Name", ["Lease", "Manual", "Zoo"]), ("Last Used", ["Manual", "Zoo", "Lease"])):
        next(
            action for action in user.workspace.browser.sidebar.sort_menu.actions() if action.text() == order
        ).trigger()
        assert user.names() == names
    user.choose_menu("Rename…")
    user.showing(Sheet).findChild(QLineEdit).setText("Guide")
    user.click("Rename")
    user.choose_menu("Details")
    user.page.details.overview.note.box.insertPlainText("Für später")
    user.until("the note", lambda: user.workspace.browser.chosen_cache().note)
    user.workspace.browser.sidebar.view.selectAll()
    user.click("Move to Trash…")
    user.click("Move to Trash")
    user.until("the deletion", lambda: not user.names())
    user.click("Undo")
    user.until("their return", lambda: len(user.names()) == 3)


def test_outside_changes_are_noticed_and_an_update_is_costed(start, preheat, llama, folder):
    user = start()
    cache = preheat.create(folder, model=llama)
    user.until("the new cache", user.workspace.browser.chosen_cache)
    (folder / "part4.txt").write_text("Changed.")
    user.sees("Changed: papers/part4.txt.")
    user.choose_menu("Details")
    assert int(user.sees("An update would read").split()[4]) < 20
    user.click("Update")
    user.until("the update", lambda: user.workspace.browser.chosen_cache().total_tokens < cache.total_tokens)
    user.until("its end", lambda: not user.state.jobs.builds())
    assert user.workspace.browser.sidebar.model.badge(user.workspace.browser.chosen())[0] == ""
    preheat.delete(cache)
    user.sees("Drop a document")


def test_details_show_text_tokens_layers_and_metadata(start, preheat, models, folder):
    stop_after(preheat, 1)
    cache = preheat.create(folder, model=models("falcon_h1"), chunk=200)
    user = start()
    details = user.page.details
    user.choose_menu("Details")
    user.sees(f"200 of {cache.total_tokens} tokens")
    user.click("Text")
    user.sees("the rest is grey")
    user.click("Tokens")
    user.until("the tokens", lambda: details.tokens.box.toPlainText().startswith("<|im_start|>user↵\n=== papers"))
    user.click("Layers")
    rows = [[details.layers.topLevelItem(row).text(column) for column in (0, 1, 3, 5)] for row in range(2)]
    assert rows == [["1", "Recurrent", "–", "19 KB"], ["1", "Attention", "200", "102 KB"]]
    user.click("Metadata")
    assert '"checksum"' in details.metadata.toPlainText()


def test_a_cache_file_is_exported_and_dropped_back_in(start, cache, tmp_path):
    user = start()
    user.choose_menu("Export…")
    user.showing(ExportSheet).formats.setCurrentText("File for mlx-lm 0.32 or later")
    user.sees("contains the full text")
    user.click("Export…")
    user.answer_file_dialog(tmp_path / "copy")
    user.until("the file", (tmp_path / "copy.safetensors").exists)
    user.drop(tmp_path / "copy.safetensors")
    user.until(
        "the import",
        lambda: sorted(user.names()) == ["Lease", "Lease (2)"] and user.workspace.browser.chosen_cache().id != cache.id,
    )
    user.choose_menu("Copy mlx-lm Command")
    user.until("the command", lambda: user.workspace.browser.chosen_cache().path in QGuiApplication.clipboard().text())


def test_damage_stays_on_its_row_and_offers_a_rebuild(start, cache):
    flip_byte(cache.path)
    user = start()
    user.expects_failures()
    user.choose_menu("Verify")
    user.sees("This cache cannot be used.")
    user.click("Rebuild…", user.workspace.job_bar)
    user.click("Rebuild")
    user.until("the rebuild", lambda: user.workspace.browser.chosen_cache().state == "complete")


def test_a_moved_model_is_located(start, preheat, llama, tmp_path):
    model = tiny.copy_model(llama, tmp_path / "model")
    preheat.create(text="Text", model=model)
    model.rename(tmp_path / "moved")
    user = start()
    user.expects_failures()
    user.click("Locate Model…")
    user.answer_file_dialog(tmp_path / "moved")
    user.sees("of 4,096 tokens")


def test_another_mlx_lm_gets_a_hint(start, preheat, llama, monkeypatch):
    monkeypatch.setattr(plan, "installed_mlx_lm", lambda: "0.9.1")
    preheat.create(text="Text", model=llama)
    assert start().sees("read with mlx-lm 0.9.1")


def test_a_failed_save_can_go_elsewhere(start, preheat, llama, folder, monkeypatch, tmp_path):
    user, sync = start(), macos.sync
    user.expects_failures()

    def full_for_caches(descriptor):
        if os.fstat(descriptor).st_size > 100_000:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(macos, "sync", full_for_caches)
    user.open_sheet([str(folder)], str(llama)).accept()
    user.click("Retry")
    user.click("Save Elsewhere…")
    user.until("the note of its text", lambda: not user.state._input_queue.pending and WaitingList(Home()).load())
    monkeypatch.setattr(macos, "sync", sync)
    user.answer_file_dialog(tmp_path / "rescued")
    user.until("the save", lambda: not user.workspace.job_bar.unsaved)
    assert preheat.import_file(tmp_path / "rescued.safetensors").state == "complete"


def test_the_library_moves_and_its_absence_is_said(start, cache, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    user = start()
    user.choose_menu("Settings…")
    user.click("Move…")
    user.answer_file_dialog(disk)
    user.until(
        "the move",
        lambda: (
            user.workspace.browser.chosen_cache()
            and Path(user.workspace.browser.chosen_cache().path).is_relative_to(disk)
        ),
    )
    user.click("Done")
    user.quit()
    disk.rename(tmp_path / "unplugged")
    user = start()
    user.sees("Connect its disk")
    (tmp_path / "unplugged").rename(disk)
    user.click("Try Again")
    user.until("the library", lambda: user.names() == ["Lease"])


@pytest.mark.parametrize(("listing_seconds", "pause"), [(0.01, 200), (0.5, 2500), (60, 5000)])
def test_a_library_that_is_slow_to_list_is_listed_less_often(start, cache, monkeypatch, listing_seconds, pause):
    user = start()
    library_state, read = user.state.library, user.state.library._read
    monkeypatch.setattr(library_state, "_read", lambda library: replace(read(library), seconds=listing_seconds))
    library_state.refresh()
    user.settles()
    assert library_state._timer.interval() == pause


def test_an_idle_model_is_unloaded(start, cache):
    user = start()
    user.until("the model", lambda: user.chat.traits)
    loaded = user.state.jobs.scheduler.runtime.memory.loaded_models
    assert loaded()
    user.state.jobs.scheduler.unload_after(0.05)
    user.until("the unloading", lambda: not loaded())


def test_the_window_comes_back_as_it_was(start, preheat, cache, llama):
    preheat.create(text="Newer", model=llama)
    user = start()
    user.workspace.browser.sidebar.choose(cache.id)
    user.window.resize(900, 640)
    user.pause(20)
    user.workspace.browser._splitter.setSizes([300, 599])
    user.choose_menu("Details")
    user.quit()
    user = start(size=None)
    assert user.window.height() == 640
    assert (
        user.workspace.browser.chosen_cache().id,
        user.workspace.browser._splitter.sizes()[0],
        user.page.tabs.current,
    ) == (
        cache.id,
        300,
        2,
    )


def test_diagnostics_hold_no_text_names_or_paths(start, cache, tmp_path):
    user = start()
    user.choose_menu("Copy Diagnostics")
    user.sees("on the clipboard")
    copied = QGuiApplication.clipboard().text()
    assert "mlx-lm 0." in copied and not any(word in copied for word in ("Lease", "papers", str(tmp_path)))


def test_the_appearance_switches_live(start, cache, monkeypatch):
    monkeypatch.setattr(macos, "IS_MAC", False)  # On a Mac it is Cocoa that switches, and tests run without it.
    user, lightness = start(), []
    for appearance in ("dark", "light"):
        user.state.preferences.change(appearance=appearance)
        user.pause(20)
        lightness.append((theme.colours().is_dark, user.page.grab().toImage().pixelColor(4, 300).lightness() < 64))
    assert lightness == [(True, True), (False, False)]


def test_every_screen_is_plain_text_named_reachable_and_fits(start, preheat, cache, folder, llama):
    library_of(preheat).edits.rename(cache.id, "<h1>Wide</h1> & " + "W" * 184)
    user = start()
    user.wants_short_replies(llama)
    user.ask("W" * 300)
    controls = (QAbstractButton, QLineEdit, QComboBox, QAbstractItemView, QPlainTextEdit, QAbstractSpinBox)

    def check():
        user.pause(20)
        top = user.showing(QDialog) or user.window
        assert top.width() <= 900 and top.height() <= 600 and top.minimumSizeHint().height() <= 600
        for widget in filter(QWidget.isVisible, top.findChildren(QWidget)):
            assert widget.mapTo(top, widget.rect().topRight()).x() < top.width(), widget
            assert not isinstance(widget, QLabel) or "<" not in widget.text() or widget.textFormat() == PLAIN
            is_part = isinstance(widget.parent(), controls) or isinstance(widget, QHeaderView)
            if isinstance(widget, controls) and not is_part:
                assert widget.accessibleName() or widget.text(), widget
                in_group = isinstance(widget, QAbstractButton) and widget.group()
                assert widget.focusPolicy() & Qt.FocusPolicy.TabFocus or in_group, widget

    check()
    user.choose_menu("Details")
    for section in ("Overview", "Text", "Tokens", "Layers", "Metadata"):
        user.click(section)
        check()
    for item in ("Settings…", "Reply Options…", "Export…", "Rebuild…", "Rename…", "Preheat Manual", "About Preheat"):
        user.choose_menu(item)
        check()
        user.showing(QDialog).reject()
    sheet = user.open_sheet([str(folder)], str(llama))
    user.until("the forecast", lambda: sheet.estimate)
    user.click("Advanced")
    check()
    sheet.reject()
