"""What the characters of symbol fonts look like: in Symbol, the “m” of “5 mg” is a μ."""

_SYMBOL = dict(
    zip(
        "\"$'-@ABCDEFGHIJKLMNOPQRSTUVWXYZ\\^abcdefghijklmnopqrstuvwxyz~¢£¥«¬\xad®¯°±²³´µ¶·¸¹º»¼ÆÇÈÎÑÒÓÔÕÖ×ÛÞåò",
        "∀∃∋−≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ∴⊥αβχδεφγηιϕκλμνοπθρστυϖωξψζ∼′≤∞↔←↑→↓°±″≥×∝∂•÷≠≡≈…∅∩∪∈∇®©™∏√⋅⇔⇒∑∫",
        strict=True,
    )
)
_FONTS = {
    "wingdings": dict(zip("opqr¨xýþûüJLl§Øàèßç ", "☐☐☐☐☐☒☒☑✗✓☺☹•▪➢→→←← ", strict=True)),
    "wingdings 2": dict(zip("£*QSTROP ", "☐☐☒☒☒☑✗✓ ", strict=True)),
}
UNKNOWN = "\ufffd"
UNKNOWN_NOTE = f"has symbols that are not known, which read as {UNKNOWN}"


def is_symbol_font(font: str) -> bool:
    return font.lower() == "symbol" or font.lower().startswith(("wingdings", "webdings"))


def as_shown(text: str, font: str) -> str:
    """Such a font's characters are often stored 0xF000 higher, in the private use area."""
    plain = [chr(ord(sign) - 0xF000) if "\uf020" <= sign <= "\uf0ff" else sign for sign in text]
    if not is_symbol_font(font):
        return "".join(plain)
    table = _SYMBOL if font.lower() == "symbol" else _FONTS.get(font.lower(), {})
    return "".join(
        table.get(sign, sign if sign > "\xff" or (table is _SYMBOL and sign.isascii()) else UNKNOWN) for sign in plain
    )
