"""Extracts the words that are used to search for passages."""

import re
import unicodedata

_IN_PAIRS = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]+")
_NUMBER = re.compile(r"\d+(?:[.,]\d+| \d{3}\b)+")
_BROKEN_WORD = re.compile(r"(?<=[a-z])-\n(?=[a-z])")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_WORD = re.compile(r"[^\W_]+")
_ONLY_HIRAGANA = re.compile("[\u3040-\u309f]+")
_STEM_LETTERS = 5
_COMMON_LIST = """
a about according after all also am an and answer any are as at be been before being but by can could d did do does
doesn document don for from get give had has have he her here him his how i if in information into is isn it its
just know ll long m main many may me mention mentioned more much must my need no not of on one only or other our out
please point points provided question s said say says sentences shall she should so some state stated states
summarise summarize summary t tell text than that the their them then there these they this those to under up us was
we were what when where which who whom whose why will with would yes you your few aber als am auf aus bei bis das
dass dem den der des die ein eine einem einen einer es für ich im ist kann mit nach nicht oder sich sie sind und von
wann welche wer wie wird wo zu zum zur au aux ce combien dans de du elle en est et il je l la le les ne ou par pas
pour quand que quel quelle qui se sont sur un une al como con cual cuál cuando cuándo del el lo los las para por qué
su una y 什么 多少 怎么 如何 是什 是多 哪些 可以 是否
"""
_COMMON = frozenset(_COMMON_LIST.split())


def searchable(text: str) -> str:
    """Split scripts without spaces into character pairs, and make “1,500” the same word as “1500”."""
    text = _CAMEL.sub(" ", _BROKEN_WORD.sub("", text))
    text = _NUMBER.sub(_plain_number, text)
    return text if text.isascii() else _IN_PAIRS.sub(_pairs, unicodedata.normalize("NFKC", text))


def words_of(text: str) -> list[str]:
    return _WORD.findall(searchable(text).casefold())


def is_keyword(word: str) -> bool:
    return word not in _COMMON and not _ONLY_HIRAGANA.fullmatch(word)


def stems(text: str) -> set[str]:
    """The keywords, cut so that the forms of one word are mostly equal."""
    return {word[:_STEM_LETTERS] if word.isalpha() else word for word in words_of(text) if is_keyword(word)}


def _plain_number(number: re.Match[str]) -> str:
    whole = re.sub(r"[., ](?=\d{3}(?!\d))", "", re.sub(r"[.,]00$", "", number[0]))
    return re.sub("[.,]", "p", whole)


def _pairs(run: re.Match[str]) -> str:
    return f" {' '.join(run[0][at : at + 2] for at in range(max(1, len(run[0]) - 1)))} "
