"""Lets `python -m preheat_gui` stand for preheat."""

from preheat_gui.app import main

main()
