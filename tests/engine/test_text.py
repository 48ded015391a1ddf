import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from preheat import TokenDecodeCache
from preheat.engine.chat.marks import Marks
from preheat.engine.chat.prompt import Prompter
from preheat.engine.chat.splitter import ReplySplitter
from preheat.models.folder import find_on_disk
from tests.support import tiny


@pytest.fixture(scope="module", params=["bytes", "sentencepiece"])
def prompter(request, models):
    return Prompter(find_on_disk(str(models(style=request.param))))


def streamed(prompter, ids):
    stream = prompter.stream()
    return [*map(stream.add, ids), stream.finish()]


class CountingTokenizer:
    def __init__(self):
        self.calls = []

    def decode(self, ids):
        self.calls += ids
        return "x" * ids[0]


def test_the_table_decodes_each_id_once_and_remembers_empty_text():
    tokenizer = CountingTokenizer()
    table = TokenDecodeCache(tokenizer)
    assert [table.decode(id) for id in (0, 2, 0, 2)] == ["", "xx", "", "xx"]
    assert (tokenizer.calls, table.size) == ([0, 2], 2)
    table.clear()
    assert (table.size, table.decode(0), tokenizer.calls) == (0, "", [0, 2, 0])


def test_the_table_is_bounded_and_keeps_what_was_used_last():
    tokenizer = CountingTokenizer()
    table = TokenDecodeCache(tokenizer, max_entries=2)
    for id in (1, 2, 1, 3, 1, 2):
        table.decode(id)
    assert (tokenizer.calls, table.size) == ([1, 2, 3, 2], 2)
    with pytest.raises(ValueError, match="at least 1"):
        TokenDecodeCache(tokenizer, max_entries=0)


def test_the_table_agrees_with_the_tokenizer(prompter):
    assert all(prompter.table.decode(id) == prompter.tokenizer.decode([id]) for id in range(tiny.VOCABULARY))


@pytest.mark.parametrize("text", ["日本語のテキスト ok", "a 👩‍👩‍👧 family", "  two leading spaces , and\n a line ."])
def test_streaming_equals_a_full_decode_wherever_it_stops(prompter, text):
    ids = prompter.tokenizer.encode(text, add_special_tokens=False)
    for length in range(len(ids) + 1):
        assert "".join(streamed(prompter, ids[:length])) == prompter.decode(ids[:length])
    assert "\ufffd" not in "".join(streamed(prompter, ids))


def test_plain_words_are_not_held_back(prompter):
    assert all(streamed(prompter, prompter.tokenizer.encode("The rent is due", add_special_tokens=False))[:-1])


@settings(derandomize=True, max_examples=400, deadline=None)
@given(ids=st.lists(st.integers(0, tiny.VOCABULARY + 5), max_size=20))
def test_streaming_equals_a_full_decode_of_any_ids(prompter, ids):
    assert "".join(streamed(prompter, ids)) == prompter.decode(ids)


@pytest.mark.parametrize(
    ("text", "already_open", "expected"),
    [
        ("\n<think>a < b</think>Yes <think>", False, ("a < b", "Yes <think>")),
        ("so</think>Yes", True, ("so", "Yes")),
        ("<thing>", False, ("", "<thing>")),
        ("stopped </thi", True, ("stopped </thi", "")),
    ],
)
def test_reasoning_is_split_off_however_the_text_arrives(text, already_open, expected):
    for size in (1, 3, 100):
        splitter = ReplySplitter(Marks(), in_reasoning=already_open)
        pieces = [piece for i in range(0, len(text), size) for piece in splitter.add(text[i : i + size])]
        pieces += splitter.add("", last=True)
        assert tuple("".join(p.text for p in pieces if p.is_reasoning is side) for side in (True, False)) == expected
