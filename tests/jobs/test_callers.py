"""What a program's own code does around a call cannot lose work or abort the process."""

import signal
import subprocess
import sys
import threading

import pytest

from preheat import Preheat, ReplyText
from preheat.sources import helper
from tests.support import tiny
from tests.support.driving import ask, library_of

TEXT = tiny.prose(40)


@pytest.mark.parametrize("kind", [ValueError, SystemExit, KeyboardInterrupt])
def test_an_on_event_that_raises_saves_first(preheat, llama, kind):
    def watch(event):
        if getattr(event, "chunk", 0) == 2:
            raise kind("from the program")

    preheat.on_event = watch
    with pytest.raises(kind, match="from the program"):
        preheat.create(text=TEXT, model=llama, chunk=10)
    preheat.on_event = None
    (cache,) = preheat.caches()
    assert (cache.offset, preheat.resume(cache).state) == (20, "complete")


def test_an_on_event_that_raises_in_a_reply_keeps_the_turn(preheat, llama):
    cache = preheat.create(text=TEXT, model=llama)
    preheat.on_event = lambda event: isinstance(event, ReplyText) and 1 / 0
    with pytest.raises(ZeroDivisionError):
        ask(preheat, cache)
    chats = library_of(preheat).chats
    assert [turn.reply_tokens for turn in chats.turns(chats.of(cache.id)[0].id)] == [1]


def test_a_stop_with_no_call_running_holds_for_the_next_and_no_further(preheat, llama):
    preheat.stop()
    assert preheat.create(text=TEXT, model=llama) is None
    assert preheat.create(text=TEXT, model=llama).state == "complete"


THREAD_THAT_ENDS = """
import sys, threading
from preheat import Preheat
import preheat.engine, mlx.core as mx
clear, cleared = mx.clear_streams, []
mx.clear_streams = lambda: (cleared.append(threading.get_ident()), clear())
def work():
    preheat = Preheat()
    preheat.ask(preheat.create(text="Words " * 100, model=sys.argv[1]), "Why?", temperature=0, max_tokens=3)
thread = threading.Thread(target=work)
thread.start()
thread.join()
assert cleared == [thread.ident]
"""


def test_a_thread_that_used_the_api_can_end(llama):
    """The abort comes only in some runs, so the clearing that prevents it is checked too."""
    done = subprocess.run([sys.executable, "-c", THREAD_THAT_ENDS, llama], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_signal_handler_that_raises_leaves_no_job_behind(preheat, llama, folder, monkeypatch):
    cache, read, has_fired = preheat.create(folder, model=llama), helper.read_file, threading.Event()

    def time_out(*_):
        has_fired.set()
        raise TimeoutError

    def read_slowly(*arguments):
        if not has_fired.wait(0.2):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            has_fired.wait()
        return read(*arguments)

    monkeypatch.setattr(helper, "read_file", read_slowly)
    before = signal.signal(signal.SIGUSR1, time_out)
    with pytest.raises(TimeoutError):
        preheat.update(cache)
    signal.signal(signal.SIGUSR1, before)
    assert Preheat().update(cache).state == preheat.rebuild(cache).state == "complete"
