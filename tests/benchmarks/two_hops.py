"""MuSiQue's questions that need two paragraphs, dealt out so that the two are in different documents."""

import json
import re
from itertools import islice
from pathlib import Path

from preheat import Preheat
from tests.benchmarks.labelled import Case, data_of, has_words
from tests.support.documents import write

QUESTIONS, DOCUMENTS, REPLY_TOKENS = 10, 5, 48
_FILES = {"tuning": "answerable_val.json", "held-out": "answerable_test.json"}
_MOST_WORDS = 200


def collections(folder, split):
    """Yields the texts of five documents, and ten questions about them. No paragraph is used twice."""
    used, group = set(), []
    for item in json.loads((folder / "musique" / _FILES[split]).read_text()):
        text, question = re.search(r"(?s)Passage: (.*)\n\s*Question: (.*?)\s*Answer:", item["instruction"]).groups()
        paragraphs = [each.strip() for each in re.split(r"Paragraph \d+: ", text)[1:]]
        is_short = all(len(each.split()) <= _MOST_WORDS for each in paragraphs)
        if len(paragraphs) == 2 and is_short and used.isdisjoint(paragraphs) and has_words(text, item["gt_answer"]):
            used.update(paragraphs)
            group.append((paragraphs, Case(question, item["gt_answer"])))
        if len(group) == QUESTIONS:
            yield _dealt([paragraphs for paragraphs, _ in group]), [case for _, case in group]
            group = []


def _dealt(pairs):
    documents = [[] for _ in range(DOCUMENTS)]
    for number, (first, second) in enumerate(pairs):
        documents[number % DOCUMENTS].append(first)
        documents[(number + 1 + number // DOCUMENTS) % DOCUMENTS].append(second)
    return ["\n\n".join(paragraphs) for paragraphs in documents]


def two_documents(benchmark):
    """A collection beside one cache of the same text. A second run reuses the library, and the one cache's replies."""
    options = benchmark.options
    folder = options.out.absolute() / "-".join([Path(options.model).name, "two-hops", options.split])
    preheat, rows = Preheat(folder / "home"), []
    for number, (texts, cases) in enumerate(islice(collections(data_of(options), options.split), options.sets)):
        files = write(folder / f"set{number}", {f"notes-{'abcde'[at]}.txt": text for at, text in enumerate(texts)})
        known = {each.name for each in (*preheat.caches(), *preheat.collections())}
        for name, read in ((f"apart {number}", preheat.collect), (f"whole {number}", preheat.create)):
            if name not in known:
                read(files, model=options.model, name=name, chunk=256)
        if not (kept := folder / f"whole{number}.json").exists():
            kept.write_text(json.dumps([_ask(preheat, f"whole {number}", case).reply for case in cases]))
        for case, whole in zip(cases, json.loads(kept.read_text()), strict=True):
            rows.append((case, whole, answer := _ask(preheat, f"apart {number}", case)))
            print(json.dumps([case.line, case.truth, whole, answer.reply]), flush=True)
    _report(benchmark, rows)


def _ask(preheat, target, case):
    return preheat.ask(target, case.line, temperature=0, max_tokens=REPLY_TOKENS, save=False)


def _report(benchmark, rows):
    counts = {
        "Right, from one cache": sum(has_words(whole, case.truth) for case, whole, _ in rows),
        "Right, from the collection": sum(has_words(answer.reply, case.truth) for case, _, answer in rows),
        "The answer is in the first four passages": sum(
            any(case.is_its_passage(each.text) for each in answer.passages[:4]) for case, _, answer in rows
        ),
        "Taken for an overview": sum(answer.consulted.approach == "overview" for *_, answer in rows),
        "Said to be not stated": sum(answer.seems_silent for *_, answer in rows),
    }
    for name, count in counts.items():
        print(f"  {name:<44}{count:>4} of {len(rows)}")
    whole, apart, found, *_ = counts.values()
    benchmark.judge("Right from a collection / from one cache", apart / max(1, whole), at_least=0.9)
    benchmark.judge("Share with the answer in the first four passages", found / len(rows), at_least=0.8)
