"""A picture as a PDF that is small, and has the same bytes every time."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from xml.etree import ElementTree

from decomix.figures.converter import convert

_REFERENCE = re.compile(rb"(\d+) 0 R")
_RESOURCES = re.compile(rb"(?: */[a-z]{2}\d+ \d+ 0 R\n)+")


def pdf_of(svg: str) -> bytes:
    return _renumbered(convert("svg_to_pdf", _flat(svg)))


def _flat(svg: str) -> str:
    """Without its groups: a PDF allows only 28 within each other, which panels soon have."""

    def shapes(group: ElementTree.Element) -> Iterator[ElementTree.Element]:
        for each in group:
            moved = f"{group.get('transform', '')} {each.get('transform', '')}".strip()
            each.attrib = (group.attrib if group is not root else {}) | each.attrib | {"transform": moved}
            yield from shapes(each) if each.tag.endswith("}g") and "clip-path" not in each.attrib else [each]

    root = ElementTree.fromstring(svg)
    root[:] = list(shapes(root))
    for shape in root:
        # A dot looks the same, and does not become a layer of its own, which takes five times the bytes.
        if "opacity" in shape.attrib and not shape.attrib.keys() & {"stroke", "fill-opacity", "clip-path"}:
            shape.set("fill-opacity", shape.attrib.pop("opacity"))
    return ElementTree.tostring(root, encoding="unicode")


def _renumbered(pdf: bytes) -> bytes:
    """With its objects in the order in which they are referred to. The converter writes fonts in a random one."""
    end = int(pdf.rpartition(b"startxref")[2].split()[0])
    table, trailer = pdf[end:].rpartition(b"startxref")[0].split(b"trailer")
    starts = sorted(map(int, re.findall(rb"(\d{10}) 00000 n", table)))
    bodies = dict(pdf[start:stop].split(b" 0 obj", 1) for start, stop in pairwise([*starts, end]))
    numbers: dict[bytes, int] = {}
    order: list[bytes] = []

    def renumber(reference: re.Match[bytes]) -> bytes:
        if reference[1] not in numbers:
            order.append(reference[1])
        return b"%d 0 R" % numbers.setdefault(reference[1], len(order))

    trailer = _REFERENCE.sub(renumber, trailer)
    parts = [pdf[: starts[0]]]
    for old in order:  # It grows meanwhile.
        keys, *stream = bodies.get(old, b"\nnull\nendobj\n").partition(b"\nstream\n")
        keys = _RESOURCES.sub(lambda lines: b"".join(sorted(lines[0].splitlines(keepends=True))), keys)
        parts.append(b"".join([b"%d 0 obj" % numbers[old], _REFERENCE.sub(renumber, keys), *stream]))
    *starts, end = accumulate(map(len, parts))
    parts.append(b"xref\n0 %d\n0000000000 65535 f\r\n" % (len(order) + 1))
    parts += [b"%010d 00000 n\r\n" % start for start in starts]
    trailer = re.sub(rb"/Size \d+", b"/Size %d" % (len(order) + 1), trailer)
    return b"".join([*parts, b"trailer", trailer, b"startxref\n%d\n%%%%EOF" % end])
