import pytest

from tests.support.documents import make_pdf, read


@pytest.fixture
def pdf(tmp_path):
    return lambda *pages, **options: read(make_pdf(tmp_path / "a.pdf", pages, **options))
