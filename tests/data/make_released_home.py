"""Writes a home folder with the Preheat that is on the path. README.md says how it was run."""

import shutil
import sys
from pathlib import Path

from preheat import Preheat, Progress
from preheat.store.library import Library
from preheat.store.settings import Home, Sampling
from tests.support import tiny

folder = Path(sys.argv[1])
small = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 16}
model = tiny.make_model(folder / "model", tie_word_embeddings=True, **small)
preheat, home = Preheat(folder / "home"), Home(folder / "home")
lease = preheat.create(text=tiny.prose(40), model=model, name="Lease", instructions="Be brief.")
chat = preheat.ask(lease, "When is the rent due?", temperature=0, max_tokens=5).chat
preheat.ask(lease, "Und die Kaution, 日本語?", chat=chat, temperature=0, max_tokens=5)
preheat.ask(lease, "May I keep a dog?", temperature=0, max_tokens=5)

preheat.on_event = lambda event: isinstance(event, Progress) and event.chunk == 1 and preheat.stop()
preheat.create(text=tiny.prose(40, 1), model=model, name="Manual")

library = Library.open(home)
library.rename(lease.id, "Flat")
library.set_note(lease.id, "Signed in May")
library.chats.rename(chat, "Money")
home.change(idle_minutes=5, sampling={str(model): Sampling(temperature=0.25, max_tokens=7)})
(home.path / "window.ini").write_text(f"[drafts]\n{lease.id}=An unsent question\n")
shutil.rmtree(library.root / "locks")
(home.path / "settings.lock").unlink(missing_ok=True)
