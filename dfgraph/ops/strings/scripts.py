"""The writing system of a code point, which tokenizers split at."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from dfgraph.ops.kit import Tensor, TensorLike, apply, op
from dfgraph.ops.strings.elementwise import EachElement

# In the order of ICU's numbers. No character has those with a dash.
_SCRIPTS = """
    Common Inherited Arabic Armenian Bengali Bopomofo Cherokee Coptic Cyrillic Deseret Devanagari
    Ethiopic Georgian Gothic Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana Kannada Katakana
    Khmer Lao Latin Malayalam Mongolian Myanmar Ogham Old_Italic Oriya Runic Sinhala Syriac Tamil
    Telugu Thaana Thai Tibetan Canadian_Aboriginal Yi Tagalog Hanunoo Buhid Tagbanwa Braille Cypriot
    Limbu Linear_B Osmanya Shavian Tai_Le Ugaritic - Buginese Glagolitic Kharoshthi Syloti_Nagri
    New_Tai_Lue Tifinagh Old_Persian Balinese Batak - Brahmi Cham - - - - Egyptian_Hieroglyphs - - -
    Pahawh_Hmong Old_Hungarian - Javanese Kayah_Li - - Lepcha Linear_A Mandaic -
    Meroitic_Hieroglyphs Nko Old_Turkic Old_Permic Phags_Pa Phoenician Miao - - - - - - Vai -
    Cuneiform - - Carian - Tai_Tham Lycian Lydian Ol_Chiki Rejang Saurashtra SignWriting Sundanese -
    Meetei_Mayek Imperial_Aramaic Avestan Chakma - Kaithi Manichaean Inscriptional_Pahlavi
    Psalter_Pahlavi - Inscriptional_Parthian Samaritan Tai_Viet - - Bamum Lisu - Old_South_Arabian
    Bassa_Vah Duployan Elbasan Grantha - - Mende_Kikakui Meroitic_Cursive Old_North_Arabian
    Nabataean Palmyrene Khudawadi Warang_Citi - - Mro Nushu Sharada Sora_Sompeng Takri Tangut -
    Anatolian_Hieroglyphs Khojki Tirhuta Caucasian_Albanian Mahajani Ahom Hatran Modi Multani
    Pau_Cin_Hau Siddham Adlam Bhaiksuki Marchen Newa Osage - - - Masaram_Gondi Soyombo
    Zanabazar_Square Dogra Gunjala_Gondi Makasar Medefaidrin Hanifi_Rohingya Sogdian Old_Sogdian
    Elymaic Nyiakeng_Puachue_Hmong Nandinagari Wancho Chorasmian Dives_Akuru Khitan_Small_Script
    Yezidi Cypro_Minoan Old_Uyghur Tangsa Toto Vithkuqi Kawi Nag_Mundari
"""
_UNKNOWN, _INVALID = 103, -1


@cache
def _classes() -> Any:
    import re2  # It has Unicode's table, which Python lacks.

    classes = re2.Set.FullMatchSet()
    for name in _SCRIPTS.split():
        classes.Add(b"" if name == "-" else rf"\p{{{name}}}".encode())
    classes.Compile()
    return classes


@lru_cache(1 << 16)
def _script_of(point: int) -> int:
    if not 0 <= point <= sys.maxunicode:
        return _INVALID
    text = chr(point).encode(errors="surrogatepass")
    return int(min(_classes().Match(text) or [_UNKNOWN]))


@op("UnicodeScript", inputs="input:int32", outputs="output:int32")
class UnicodeScript(EachElement):
    def transform(self) -> Callable[[Any], Any]:
        return _script_of


def unicode_script(input: TensorLike, name: str | None = None) -> Tensor:
    """Return ICU's number for the script of each code point: 25 for Latin, -1 if it is invalid."""
    return apply(UnicodeScript, input, name=name)
