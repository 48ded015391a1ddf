"""A table of 1,000 documents by 50 questions. The model is tiny, and each row's first answer stands for all 50."""

import json
import subprocess
import sys
import time
from dataclasses import replace

from preheat import Preheat
from preheat.answers.table_files import ExportTable
from preheat.tables.questions import Question
from tests.benchmarks.harness import timed
from tests.support import tiny
from tests.support.driving import library_of


def large_table(benchmark):
    model = tiny.make_model(benchmark.folder / "grid-model", num_hidden_layers=1)
    print("\nA collection of short documents, with a tiny model")
    for count in (100, 1000):
        (folder := benchmark.folder / f"grid-{count}").mkdir()
        for number in range(count):
            (folder / f"Contract {number:04}.txt").write_text(tiny.prose(40, number))
        preheat, started = Preheat(home := benchmark.folder / f"grid-home-{count}"), time.perf_counter()
        collection = preheat.collect(folder, model=model)
        collected = time.perf_counter() - started
        table = preheat.table(collection, ["Who pays the rent?"], max_tokens=8)
        print(f"  {count:>5} documents: {collected:.1f} s to collect, {table.seconds:.1f} s for one question")
    _widen(library_of(preheat), table.id)
    print(
        f"  Export to XLSX: {timed(lambda: preheat._run(ExportTable(table.id, benchmark.folder / 'grid.xlsx'))):.1f} s"
    )
    probe = subprocess.run(
        [sys.executable, "-m", "tests.benchmarks.grid_probe", home], stdout=subprocess.PIPE, check=True
    )
    result = json.loads(probe.stdout)
    frames = sorted(result["frames"])
    print(f"  Open in {result['opened']:.1f} s. A frame of scrolling takes {frames[len(frames) // 2]:.0f} ms")
    for name, milliseconds in result["actions"].items():
        print(f"  {name:<44}{milliseconds:>10.0f} ms")
    benchmark.judge("Scrolling 50,000 cells: 99% of frames, ms", frames[int(0.99 * len(frames))], at_most=50)


def _widen(library, id):
    questions = [Question(f"What does clause {number} say of the rent?") for number in range(49)]
    answered, _ = library.tables.changed_cells(id, 0)
    library.tables.add_questions(id, questions)
    changes = {
        (cell.row, question.id): lambda empty, cell=cell: replace(empty, findings=cell.findings)
        for cell in answered
        for question in questions
    }
    library.tables.change_cells(id, changes)
