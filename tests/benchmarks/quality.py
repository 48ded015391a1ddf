"""How often a table's cells are right, beside the last release. It is slow, so it runs only when named."""

import json
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

from tests.benchmarks.labelled import KINDS, data_of, split
from tests.benchmarks.release import RELEASE, ROOT, Version, unpacked_release

REPLY_TOKENS = 64
_COMMONEST = "the commonest label"


def cells(benchmark):
    """The release reads the documents and answers first. A second run reuses its library and its cells."""
    options = benchmark.options
    everything = {kind: list(load(data_of(options))) for kind, load in KINDS.items()}
    counts = dict(zip(KINDS, options.documents, strict=True))
    documents = [(kind, *each) for kind in KINDS for each in split(everything[kind], options.split)[: counts[kind]]]
    folder = options.out.absolute() / "-".join([Path(options.model).name, options.split, *map(str, options.documents)])
    if not (kept := folder / f"{RELEASE}.json").exists():
        tables = _fill(unpacked_release(benchmark), folder, options.model, documents, [None] * len(documents))
        kept.write_text(json.dumps(tables))
    tables = {RELEASE: json.loads(kept.read_text())}
    tables["now"] = _fill(ROOT, folder, options.model, documents, [table["cache"] for table in tables[RELEASE]])
    (folder / "now.json").write_text(json.dumps(tables["now"]))
    tables[_COMMONEST] = [_guesses(cases, split(everything[kind], "tuning")) for kind, _, cases in documents]
    for title, kinds in {**{kind: [kind] for kind in KINDS}, "all": KINDS}.items():
        _report(title, {name: _pairs(documents, own, kinds) for name, own in tables.items()})


def _fill(root, folder, model, documents, caches):
    tables = []
    with ExitStack() as stack:
        version = Version(stack, root, folder / "home")
        for (_, text, cases), cache in zip(documents, caches, strict=True):
            tables.append(version.call("cells", model, cache, text, [case.line for case in cases], REPLY_TOKENS))
            print(f"{root.name}: {len(tables)} of {len(documents)} documents", flush=True)
    return tables


def _guesses(cases, tuning):
    """Each question gets its commonest label in the tuning documents, and one that they lack gets “Not stated”."""
    labels = defaultdict(Counter)
    for case in (case for _, own in tuning for case in own if not isinstance(case.truth, str)):
        labels[case.line][case.truth] += 1
    guesses = (max(labels[case.line], key=labels[case.line].get, default=None) for case in cases)
    return {"cells": [{"reply": str(guess), "value": guess, "state": "answered", "passages": []} for guess in guesses]}


def _pairs(documents, tables, kinds):
    chosen = ((cases, table) for (kind, _, cases), table in zip(documents, tables, strict=True) if kind in kinds)
    return [pair for cases, table in chosen for pair in zip(cases, table["cells"], strict=True)]


def _scores(pairs):
    def is_right(case, cell):
        return bool(cell["reply"]) and case.is_right(cell["reply"], cell["value"])

    def says_not_stated(_, cell):
        return bool(cell["reply"]) and cell["value"] is None

    def has_its_passage_first(case, cell):
        return any(case.is_its_passage(passage["text"]) for passage in cell["passages"][:1])

    stated, absent = ([pair for pair in pairs if (pair[0].truth is None) == wanted] for wanted in (False, True))
    rows = {
        "Right cells": (is_right, pairs),
        "Right values": (is_right, stated),
        "Right “Not stated”": (says_not_stated, absent),
        "False “Not stated”": (says_not_stated, stated),
        "The right passage first": (has_its_passage_first, stated),
        "Unmarked cells": (lambda _, cell: cell["state"] == "answered", pairs),
        "Unmarked cells that are right": (is_right, [pair for pair in pairs if pair[1]["state"] == "answered"]),
    }
    return {name: (sum(holds(*pair) for pair in own), len(own)) for name, (holds, own) in rows.items()}


def _report(title, contestants):
    scores = {name: _scores(pairs) for name, pairs in contestants.items()}
    print(f"\n{title.capitalize():<32}" + "".join(f"{name:>22}" for name in scores))
    for row in scores["now"]:
        figures = (
            f"{count} of {total}, {count / max(1, total):4.0%}" for count, total in (s[row] for s in scores.values())
        )
        print(f"  {row:<30}" + "".join(f"{figure:>22}" for figure in figures))
