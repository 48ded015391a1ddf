"""How an Office file shows its pictures: at which size, and which part of each."""

import io
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from preheat.sources.boxes import Box
from preheat.sources.file import Embedded
from preheat.sources.readers.office.theme import POINT, A
from preheat.sources.readers.package import RELATED, Element, Package, whole_number

_WHOLE = 100_000


@dataclass(frozen=True)
class Shown:
    """`size` is in points. `crop` has the shares that are cut off at the left, the top, the right and the bottom."""

    size: tuple[float, float] | None = None
    crop: Box = (0, 0, 0, 0)

    def embedded(self, load: Callable[[], bytes], description: str = "") -> Embedded:
        return Embedded(partial(_cropped, load, self.crop) if any(self.crop) else load, description, self.size)


def shown_pictures(package: Package, part: str) -> dict[str, Shown]:
    """By each picture's own part. One that is shown several times counts as its largest use."""
    targets, found = package.targets(part), dict[str, Shown]()
    for picture in package.xml(part).iter("{*}pic"):
        extent, cut = picture.find(f"{{*}}spPr/{A}xfrm/{A}ext"), picture.find(f".//{A}srcRect")
        if name := targets.get(_reference(picture)):
            size = (
                None
                if extent is None
                else (whole_number(extent.get("cx")) / POINT, whole_number(extent.get("cy")) / POINT)
            )
            left, top, right, bottom = (0 if cut is None else max(0, whole_number(cut.get(s))) / _WHOLE for s in "ltrb")
            shown = Shown(size, (left, top, right, bottom))
            found[name] = max(shown, found.get(name, shown), key=lambda each: each.size or (0, 0))
    return found


def is_opaque(package: Package, part: str, picture: Element) -> bool:
    from PIL import Image

    name = package.targets(part).get(_reference(picture))
    if name and not any(
        len(blip.findall(f"{A}{kind}")) for blip in picture.iter(f"{A}blip") for kind in ("alphaModFix", "clrChange")
    ):
        with suppress(OSError, ValueError, Image.DecompressionBombError):
            return not Image.open(io.BytesIO(package.picture(name)), formats=("PNG", "JPEG")).has_transparency_data
    return False


def _reference(picture: Element) -> str:
    return next((blip.get(f"{RELATED}embed", "") for blip in picture.iter(f"{A}blip")), "")


def _cropped(load: Callable[[], bytes], crop: Box) -> bytes:
    """A picture that cannot be cropped is not read, since its author has cut something off."""
    from PIL import Image

    with suppress(OSError, ValueError, SystemError, Image.DecompressionBombError):
        image = Image.open(io.BytesIO(load()), formats=("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP"))
        width, height = image.size
        box = (crop[0] * width, crop[1] * height, (1 - crop[2]) * width, (1 - crop[3]) * height)
        image.crop(box).convert("RGBA").save(cropped := io.BytesIO(), "PNG", compress_level=1)
        return cropped.getvalue()
    return b""
