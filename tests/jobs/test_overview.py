"""One summary of many parts, from summaries that are kept, and the choice between that and a look-up."""

import numpy as np
import pytest

from preheat import Preheat
from preheat.answers import summaries
from preheat.engine.cold import next_logits
from preheat.events import Stage
from preheat.runtime import overview_probe
from preheat.runtime.overview_probe import checked_probe
from preheat.store.calibration import OverviewProbe
from preheat.store.settings import Home
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import ask
from tests.support.faults import files_with
from tests.support.formats import script_by_document
from tests.support.oracle import check_greedy

ANIMALS = ["okapi", "walrus", "narwhal", "lemur", "heron", "gecko"]
REPLIES = {
    "about all of these": "The okapi has 4 keepers. Dragons rule [1]. So do elves.",
    "these together": "Many animals.",
    **{f"The {animal} has": f"It is about one {animal}." for animal in ["zebra", *ANIMALS]},
}


def text_of(animal):
    return f"The {animal} has 4 keepers. {tiny.prose(40, len(animal)).strip()}."


@pytest.fixture
def files(tmp_path):
    return write(tmp_path / "zoo", {f"{n}.txt": text_of(animal) for n, animal in enumerate(ANIMALS)})


@pytest.fixture
def zoo(preheat, files, llama):
    return preheat.collect(files, model=llama)


@pytest.fixture
def prompts(monkeypatch, llama):
    return script_by_document(monkeypatch, llama, REPLIES)


def summarise(preheat, target, prompts):
    """The answer, and how many parts and groups of summaries were summarised for it."""
    prompts.clear()
    answer = ask(preheat, target, "Summarise this.", overview=True, max_tokens=60)
    return answer, *(sum(words in each for each in prompts) for words in ("the text above", "these together"))


def test_one_summary_is_made_from_one_of_each_document_and_those_are_kept(preheat, zoo, prompts):
    answer, parts, groups = summarise(preheat, zoo, prompts)
    assert (answer.reply, parts, groups) == (REPLIES["about all of these"], 6, 0)
    assert all(f"From {n}.txt:\nIt is about one {animal}." in prompts[-1] for n, animal in enumerate(ANIMALS))
    assert answer.consulted.describe() == "An overview, from summaries of 6 documents."
    assert [mark.label for mark in answer.marks] == ["1", "no passage", "no passage"]
    assert [(each.source, each.text[:24]) for each in answer.passages] == [("0.txt", "The okapi has 4 keepers.")]
    assert summarise(Preheat(), zoo, prompts)[1:] == (0, 0)


def test_after_an_edit_one_part_of_a_long_document_is_summarised_anew(preheat, llama, tmp_path, prompts):
    path = write(tmp_path, {"book.txt": "\n\n".join(map(text_of, ANIMALS))}) / "book.txt"
    book = preheat.collect(path, model=llama, part_tokens=200)
    assert summarise(preheat, book, prompts)[1] == len(book.caches) > 2
    path.write_text(path.read_text().replace("okapi", "zebra"))
    answer, parts, _ = summarise(preheat, preheat.update(book), prompts)
    assert parts == 1 and "zebra" in prompts[-1] and "okapi" not in prompts[-1] and answer.consulted.unit == "part"


def test_many_summaries_are_joined_in_rounds_and_an_edit_costs_only_its_own(preheat, zoo, files, prompts, monkeypatch):
    monkeypatch.setattr(summaries, "_MOST_IN_A_ROUND", 2)
    assert summarise(preheat, zoo, prompts)[1:] == (6, 3) and "From 4.txt to 5.txt:" in prompts[-1]
    assert summarise(preheat, zoo, prompts)[1:] == (0, 0)
    write(files, {"3.txt": text_of("zebra")})
    assert summarise(preheat, preheat.update(zoo), prompts)[1:] == (1, 1)


def test_summaries_that_would_fill_the_context_are_joined(preheat, files, models):
    model = models(max_position_embeddings=512)
    labels = []
    zoo = preheat.collect(files, model=model)
    preheat.on_event = lambda event: isinstance(event, Stage) and labels.append(event.label)
    answer = ask(preheat, zoo, overview=True)
    assert "Joining the summaries" in labels and answer.consulted.asked == 6 and len(answer.token_ids) <= 512
    check_greedy(model, answer)


def test_other_instructions_outdate_the_summaries(preheat, zoo, prompts):
    summarise(preheat, zoo, prompts)
    assert summarise(preheat, preheat.update(zoo, instructions="Answer in French."), prompts)[1] == 6


@pytest.mark.parametrize("kind", ["cache", "document"])
def test_the_summary_of_text_that_was_edited_out_is_not_kept(preheat, zoo, files, llama, prompts, kind):
    if kind == "cache":
        preheat.delete("0.txt", erase=True)
        zoo = preheat.update(zoo, add_caches=[preheat.create(files / "0.txt", model=llama)])
    ask(preheat, zoo, overview=True, save=False)
    assert files_with("about one okapi", Home().path)
    write(files, {"0.txt": text_of("zebra")})
    preheat.update(zoo if kind == "document" else zoo.caches[-1])
    assert files_with("about one okapi", Home().path) == [] != files_with("about one lemur", Home().path)


def test_a_stop_answers_from_the_summaries_that_are_done_and_keeps_them(preheat, zoo, prompts):
    def stop_once(event):
        if isinstance(event, Stage) and event.done == 4:
            preheat.on_event = None
            preheat.stop()

    preheat.on_event = stop_once
    answer, *_ = summarise(preheat, zoo, prompts)
    assert answer.reply == REPLIES["about all of these"] and "was stopped): 4.txt and 5.txt" in answer.notices[0]
    assert answer.consulted.describe() == "An overview, from summaries of 4 of 6 documents."
    assert summarise(preheat, zoo, prompts)[1] == 2


def test_the_probe_is_fitted_once_and_then_chooses(preheat, zoo, files, calibration, prompts, monkeypatch):
    """A random model cannot tell requests apart, so the first logits are raised for each known overview."""
    calibration.probe, requests = None, []
    write(files, {"6.txt": "A seventh, so that a look-up has no room for all."})
    preheat.update(zoo)
    overviews = {
        "Boil all the documents down",
        *(text for text, is_overview in overview_probe._examples().items() if is_overview),
    }

    def logits(handle, request):
        requests.append(request)
        found = next_logits(handle.model, handle.prompter.without_template(request))
        return found + 10 * (np.arange(len(found)) < 8) * (request in overviews)

    monkeypatch.setattr(overview_probe, "_logits", logits)
    assert ask(preheat, zoo, "Boil all the documents down").consulted.approach == "overview"
    requests.clear()
    assert ask(Preheat(), zoo, "Who keeps the okapi?").consulted.approach == "look-up"
    assert ask(preheat, zoo, "Boil all the documents down", overview=False).consulted.approach == "look-up"
    assert requests == ["Who keeps the okapi?"]


@pytest.mark.parametrize("fault", [0, np.nan])
def test_a_model_that_cannot_tell_the_examples_apart_gets_no_probe(fault):
    logits = np.random.default_rng(0).normal(size=(54, 300)).astype(np.float32) + fault
    assert checked_probe(logits, np.arange(54) < 24) == OverviewProbe()
