"""Tells whether text can be seen on its background. A colour that is not known is None, and hides nothing."""

import colorsys

from PIL import ImageColor

from preheat.sources.notation import TextStyle

Colour = tuple[int, int, int]
WHITE, BLACK = (255, 255, 255), (0, 0, 0)
_LEAST_VISIBLE_DIFFERENCE = 12
_DARK = 60


def parsed(text: str | None) -> Colour | None:
    """An opaque colour as CSS writes it, or as six hexadecimal digits."""
    try:
        red, green, blue, *opacity = ImageColor.getrgb(f"#{text}" if _is_hex(text or "") else text or "")
    except ValueError:
        return None
    return None if opacity not in ([], [255]) else (red, green, blue)


def is_black(colour: Colour | None) -> bool:
    return colour is not None and max(colour) < _DARK


def hiding(ink: Colour | None, ground: Colour | None) -> TextStyle | None:
    """How text of one colour is hidden on another, if it is."""
    if not ink or not ground or max(abs(a - b) for a, b in zip(ink, ground, strict=True)) >= _LEAST_VISIBLE_DIFFERENCE:
        return None
    return TextStyle.BLACKED_OUT if is_black(ground) else TextStyle.HIDDEN


def with_lightness(colour: Colour, factor: float, offset: float) -> Colour:
    hue, lightness, saturation = colorsys.rgb_to_hls(*(part / 255 for part in colour))
    red, green, blue = colorsys.hls_to_rgb(hue, min(max(lightness * factor + offset, 0), 1), saturation)
    return round(255 * red), round(255 * green), round(255 * blue)


def _is_hex(text: str) -> bool:
    return len(text) == 6 and not text.strip("0123456789abcdefABCDEF")
