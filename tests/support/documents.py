"""Small files of every format, written from scratch, and a way to read them."""

import io
import struct
import zipfile
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from preheat.sources.gather import read_document
from preheat.steps import finish
from preheat.store.settings import Home

RELATED = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
W = f'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:r="{RELATED}"'


def read(*inputs, watch=lambda event: None, **options):
    given = [item if hasattr(item, "text") else str(item) for item in inputs]
    return finish(read_document(given, Home().ocr_cache, **options), watch)


def notes(document):
    return " ".join(document.notices())


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def typed(x, y, text, size=12, font="F"):
    """An instruction for a PDF page, with y from the top."""
    escaped = text.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)")
    return f"BT /{font} {size} Tf {x} {792 - y} Td ({escaped}) Tj ET "


def lines(x, y, texts, size=12):
    return "".join(typed(x, y + 1.2 * size * number, text, size) for number, text in enumerate(texts))


def stroke(x, y, to_x, to_y):
    return f"{x} {792 - y} m {to_x} {792 - to_y} l S "


def stream(content, keys=""):
    return f"<< {keys} /Length {len(content)} >>\nstream\n{content}\nendstream"


def make_pdf(path, pages, *, encrypted=False, catalogue="", page_keys="", objects=(), scan=None):
    """A page is a list of lines, or its instructions. `objects` are numbered from 4.

    The first and the last of them may be fonts, G and H. `scan` is a picture, which a page draws as /I.
    """
    bodies = ["", "", "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>", *objects]
    resources = f"/Font << /F 3 0 R {'/G 4 0 R' if objects else ''} /H {len(bodies)} 0 R >>"
    if scan:
        scan.convert("L").save(jpeg := io.BytesIO(), "JPEG", quality=85)
        keys = f"/Subtype /Image /Width {scan.width} /Height {scan.height} /ColorSpace /DeviceGray /BitsPerComponent 8"
        bodies.append(stream(jpeg.getvalue().decode("latin-1"), f"{keys} /Filter /DCTDecode"))
        resources += f" /XObject << /I {len(bodies)} 0 R >>"
    kids = " ".join(f"{len(bodies) + 1 + 2 * number} 0 R" for number in range(len(pages)))
    bodies[:2] = (
        f"<< /Type /Catalog /Pages 2 0 R {catalogue} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
    )
    for page in pages:
        keys = f"/Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << {resources} >> {page_keys}"
        content = page if isinstance(page, str) else lines(72, 72, page)
        bodies += [f"<< {keys} /Contents {len(bodies) + 2} 0 R >>", stream(content)]
    parts, table, size = ["%PDF-1.4\n"], ["0000000000 65535 f \n"], 9
    for number, body in enumerate(bodies, 1):
        table.append(f"{size:010} 00000 n \n")
        parts.append(f"{number} 0 obj\n{body}\nendobj\n")
        size += len(parts[-1])
    lock = f"/ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >>"
    trailer = f"trailer\n<< /Size {len(table)} /Root 1 0 R {lock if encrypted else ''} >>\nstartxref\n{size}\n%%EOF"
    path.write_bytes("".join([*parts, f"xref\n0 {len(table)}\n", *table, trailer]).encode("latin-1"))
    return path


WHOLE_PAGE = "q 612 0 0 792 0 0 cm /I Do Q "


def printed(texts, size=(1275, 1650)):
    """A sheet of paper as a scanner sees it, at 150 dots an inch."""
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSerif.ttf"), 25)
    sheet = Image.new("L", size, 250)
    ImageDraw.Draw(sheet).multiline_text((150, 260), "\n".join(texts), fill=20, font=font, spacing=12)
    return sheet


def bar_chart(labels=("Leeds 82%", "York 58%")):
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 36)
    drawing = ImageDraw.Draw(chart := Image.new("L", (900, 600), 255))
    for at, label in enumerate(labels):
        name, value = label.split()
        left, top = 150 + 350 * at, 500 - 5 * int(value.rstrip("%"))
        drawing.rectangle((left, top, left + 200, 500), 120)
        drawing.text((left + 100, top - 30), value, 0, font, "mm")
        drawing.text((left + 100, 540), name, 0, font, "mm")
    return chart


def png(picture):
    picture.save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def make_docx_with_picture(path, picture, *blocks):
    """The picture follows the first block."""
    blip = '<a:blip xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" r:embed="p"/>'
    shown = paragraph(f"<w:r><w:drawing>{blip}</w:drawing></w:r>")
    parts = {"files": {"word/media/1.png": png(picture)}, "related": {"p": "image media/1.png"}}
    return make_docx(path, *blocks[:1], shown, *blocks[1:], **parts)


def make_zip(path, parts):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def relations(**targets):
    """Each is `id="kind target"`."""
    items = (
        f'<Relationship Id="{id}" Type="{RELATED}/{to.split()[0]}" Target="{to.split()[1]}"/>'
        for id, to in targets.items()
    )
    return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{"".join(items)}</Relationships>'


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*parts, look=""):
    return f"<w:p><w:pPr>{look}</w:pPr>{''.join(part if part.startswith('<') else run(part) for part in parts)}</w:p>"


def clause(text, depth=0, instance=1):
    return paragraph(text, look=f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{instance}"/></w:numPr>')


def numbering(*levels, instances='<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'):
    """A level is its style and its pattern."""
    defined = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{style}"/><w:lvlText w:val="{pattern}"/></w:lvl>'
        for depth, (style, pattern) in enumerate(levels)
    )
    return f'<w:abstractNum w:abstractNumId="0">{defined}</w:abstractNum>{instances}'


def make_docx(path, *blocks, files=None, related=None, **parts):
    """A block is a paragraph's text, its XML, or a table as a list of rows. `parts` are such as styles, by name."""

    def xml(block):
        if isinstance(block, str):
            return block if block.startswith("<") else paragraph(block)
        rows = ("".join(f"<w:tc>{xml(cell)}</w:tc>" for cell in row) for row in block)
        return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in rows) + "</w:tbl>"

    contents = {f"word/{name}.xml": f"<w:{name} {W}>{content}</w:{name}>" for name, content in parts.items()}
    contents["word/document.xml"] = f"<w:document {W}><w:body>{''.join(map(xml, blocks))}</w:body></w:document>"
    contents["word/_rels/document.xml.rels"] = relations(**(related or {}))
    return make_zip(path, contents | (files or {}))


def make_compound_file(path, streams):
    """Microsoft's old container. Streams are padded with zeros to 4,096 bytes, so none goes into its small sectors."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF

    def entry(name, kind, following, first_child, start, size):
        spelled = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBBIII36xIQ", spelled, len(spelled), kind, 1, free, following, first_child, start, size)

    chain, entries = [0xFFFFFFFD, 2, end], [entry("Root Entry", 5, free, 1, end, 0)]
    for number, name in enumerate(streams, 1):
        entries.append(entry(name, 2, number + 1 if number < len(streams) else free, free, len(chain), 4096))
        chain += [*range(len(chain) + 1, len(chain) + 8), end]
    signature = bytes.fromhex("d0cf11e0a1b11ae1")
    header = struct.pack("<8s16x5H6x10I", signature, 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, end, 0, 0)
    sectors = [header.ljust(512, b"\xff"), struct.pack(f"<{len(chain)}I", *chain).ljust(512, b"\xff")]
    sectors += [b"".join(entries).ljust(1024, b"\0"), *(data.ljust(4096, b"\0") for data in streams.values())]
    path.write_bytes(b"".join(sectors))
    return path
