"""Prints the licences of Python and of every library that Preheat needs at run time."""

import re
import sysconfig
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

HERE = Path(__file__).parent
PREFACE = """Preheat is built on the libraries below. Qt and PySide6 are used under the GNU LGPL version 3. They are
separate, unmodified shared libraries in this bundle, and you may replace them. Their source, with the notices of the
libraries inside Qt, is at https://download.qt.io/official_releases/."""


def needed(name, extras=(), found=None):
    found = {} if found is None else found
    distribution = metadata.distribution(name)
    is_new = distribution.name not in found
    found[distribution.name] = distribution
    for requirement in map(Requirement, distribution.requires or () if is_new or extras else ()):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            needed(requirement.name, requirement.extras, found)
    return found


def section(title, *texts):
    print("=" * 100, title, "=" * 100, *texts, sep="\n", end="\n\n")


if __name__ == "__main__":
    print(PREFACE, end="\n\n")
    section("Python", Path(sysconfig.get_path("stdlib"), "LICENSE.txt").read_text())
    for name, distribution in sorted(needed("preheat").items(), key=lambda item: item[0].lower()):
        files = [file for file in distribution.files or () if re.search(r"licen[sc]e|copying|notice", str(file), re.I)]
        texts = [file.locate().read_text(errors="replace") for file in files if file.suffix not in (".py", ".pyc")]
        about = distribution.metadata
        classifiers = [line for line in about.get_all("Classifier", ()) if line.startswith("License")]
        section(
            f"{name} {distribution.version}",
            about.get("License-Expression") or about.get("License") or "",
            *classifiers,
            *texts,
        )
    for path in sorted((HERE / "licences").iterdir()):
        section(f"The text of {path.name}", path.read_text())
