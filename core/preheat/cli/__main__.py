"""Lets `python -m preheat.cli` stand for preheat-cli."""

from preheat.cli.commands import main

main()
