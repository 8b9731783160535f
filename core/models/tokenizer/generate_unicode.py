"""Writes the tables that unicode.h declares, from Python's copy of the Unicode database: generate_unicode.py SOURCE"""

import sys
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

CODES, BLOCK = 0x110000, 128
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)  # which are composed and decomposed by arithmetic
HANGUL_ENDINGS = (*range(0x1161, 0x1176), *range(0x11A8, 0x11C3))

Properties = tuple[int, str, int, int, int]


def compositions() -> Iterator[tuple[int, int, int]]:
    for code in range(CODES):
        parts = unicodedata.decomposition(chr(code)).split()
        if len(parts) == 2 and parts[0][0] != "<" and unicodedata.is_normalized("NFC", chr(code)):
            yield int(parts[0], 16), int(parts[1], 16), code


class Tables:
    def __init__(self) -> None:
        self.compositions = sorted(compositions())
        self.seconds = {second for _, second, _ in self.compositions} | set(HANGUL_ENDINGS)
        self.mapped = [0]
        self.starts: dict[str, int] = {}
        self.properties: dict[Properties, int] = {}
        self.blocks: dict[tuple[int, ...], int] = {}
        self.block_numbers = [self.block(start) for start in range(0, CODES, BLOCK)]

    def mapping(self, character: str, result: str) -> int:
        if result == character or ord(character) in HANGUL_SYLLABLES:
            return 0
        if result not in self.starts:
            self.starts[result] = len(self.mapped)
            self.mapped += [*map(ord, result), 0]
        return self.starts[result]

    def properties_of(self, character: str) -> Properties:
        category = unicodedata.category(character)
        if category in ("Cn", "Co", "Cs"):
            return 0, "TN_IS_CONTROL" if category == "Co" else "0", 0, 0, 0
        traits = {
            "TN_IS_MARK": category[0] == "M",
            "TN_IS_NONSPACING": category == "Mn",
            "TN_IS_CONTROL": category in ("Cc", "Cf"),
            "TN_IS_SPACE": character.isspace() and not "\x1c" <= character <= "\x1f",
            "TN_IS_WORDY": category[0] in "LM" or category in ("Nl", "Nd", "Pc") or character in "\u200c\u200d",
            "TN_COMPOSES_BACK": ord(character) in self.seconds,
        }
        return (
            unicodedata.combining(character),
            " | ".join(name for name, has in traits.items() if has) or "0",
            self.mapping(character, character.lower()),
            self.mapping(character, unicodedata.normalize("NFD", character)),
            self.mapping(character, unicodedata.normalize("NFKD", character)),
        )

    def block(self, start: int) -> int:
        members = (self.properties_of(chr(code)) for code in range(start, start + BLOCK))
        numbers = tuple(self.properties.setdefault(each, len(self.properties)) for each in members)
        return self.blocks.setdefault(numbers, len(self.blocks))


def braced(items: Iterable[object]) -> str:
    return (
        "{"
        + ",\n".join(braced(each).replace("\n", "") if isinstance(each, tuple) else str(each) for each in items)
        + "}"
    )


def source(tables: Tables) -> Iterator[str]:
    yield f"// Generated from Unicode {unicodedata.unidata_version}. Do not edit."
    yield '#include "core/models/tokenizer/unicode.h"'
    yield f"const uint16_t tn_unicode_block_numbers[] = {braced(tables.block_numbers)};"
    yield f"const uint16_t tn_unicode_blocks[][{BLOCK}] = {braced(tables.blocks)};"
    yield f"const tn_character_facts tn_unicode_facts[] = {braced(tables.properties)};"
    yield f"const uint32_t tn_unicode_mappings[] = {braced(tables.mapped)};"
    yield f"const uint32_t tn_unicode_compositions[][3] = {braced(tables.compositions)};"
    yield f"const size_t tn_unicode_composition_count = {len(tables.compositions)};\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("\n".join(source(Tables())))
