"""Converts a PDF page's own coordinates to display coordinates, with y growing downwards."""

from typing import Any

import pypdfium2


def shown_matrix(page: Any) -> Any:
    left, bottom, right, top = page.get_bbox()
    return pypdfium2.PdfMatrix(
        *{
            0: (1, 0, 0, -1, -left, top),
            90: (0, 1, 1, 0, -bottom, -left),
            180: (-1, 0, 0, 1, right, -bottom),
            270: (0, -1, -1, 0, top, right),
        }[page.get_rotation()]
    )
