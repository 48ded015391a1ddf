"""What a program's own code does around a call cannot lose work or abort the process."""

import subprocess
import sys

import pytest

from preheat import ReplyText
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
