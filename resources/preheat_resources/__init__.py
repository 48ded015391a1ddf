"""Icons, the recommended models and the sample document."""

from pathlib import Path


def resource(name: str) -> Path:
    return Path(__file__).parent / name


def manual() -> Path:
    """A wheel or a bundle carries a copy; a checkout has the original."""
    copy = resource("manual.md")
    return copy if copy.exists() else Path(__file__).parents[2] / "docs" / "app.md"
