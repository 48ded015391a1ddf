"""A choice among the reasoning efforts that a model offers."""

from collections.abc import Sequence

from PySide6.QtWidgets import QComboBox

from preheat_gui.widgets.layout import named


def effort_box(efforts: Sequence[str] = ()) -> QComboBox:
    """Its data is the effort, or None for the model's own."""
    box = named(QComboBox(), "Reasoning effort")
    offer_efforts(box, efforts)
    return box


def offer_efforts(box: QComboBox, efforts: Sequence[str]) -> None:
    if [box.itemData(number) for number in range(box.count())] != [None, *efforts]:
        box.clear()
        box.addItem("Default", None)
        for effort in efforts:
            box.addItem("Extra high" if effort == "xhigh" else effort.capitalize(), effort)
