"""The bundle's entry point."""

import multiprocessing

if __name__ == "__main__":
    # First of all, or a library's helper process would open a second window.
    multiprocessing.freeze_support()

    from preheat_gui.app import main

    main()
