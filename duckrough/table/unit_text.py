"""The currency before a number in text, and the unit after it."""

import re
import unicodedata

import pyarrow as pa

from duckrough.runtime.lazy import pc
from duckrough.table.cell_text import GROUP_MARKS, SPACES

# The codes of ISO 4217, and the abbreviations that price tags have.
_CURRENCY_WORDS = (
    "AED AFN ANG AOA ARS AUD AWG AZN BBD BDT BGN BHD BIF BMD BND BRL BSD BTN BWP BYN BZD CAD CDF "
    "CHF CLP CNY CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GHS GIP GMD GNF GTQ GYD HKD "
    "HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK "
    "LBP LKR LRD LSL LYD MDL MGA MKD MMK MNT MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD "
    "OMR PAB PGK PKR PLN PYG QAR RSD RUB RWF SAR SBD SDG SEK SGD SHP SLE SRD SSP STN SYP SZL THB "
    "TJS TMT TND TTD TWD TZS UAH UGX USD UYU UZS VES VND VUV WST XAF XCD XOF XPF YER ZAR ZMW ZWG "
    "BTC RMB Euro euro eur usd gbp kr Kr Dkr Nkr Skr zł Kč lei Lei лв руб грн Rs Rp Ksh KSh Tk S/"
)
# These also begin names, as in TOP 10, PHP 8 and R12.
_NAME_LIKE_CURRENCIES = (
    "ALL AMD BAM BOB COP CRC CUP GEL MAD MOP PEN PHP RON SCR SOS TOP TRY R RM Fr Ft TL Bs"
)
NAME_START = rf"^[-+−(]?({_NAME_LIKE_CURRENCIES.replace(' ', '|')})\.?{SPACES}[-+−(]?\d"
_CURRENCY_WORD = rf"(?:{f'{_CURRENCY_WORDS} {_NAME_LIKE_CURRENCIES}'.replace(' ', '|')})\.?"
_CURRENCY = rf"[A-Z]{{0,3}} ?\p{{Sc}}[A-Z]{{0,3}}|{_CURRENCY_WORD}"
_AMOUNT_START = rf"[-+−(]?\s*({_CURRENCY_WORD}\s*[-+−(]?[.,]?\d|[.,]?\d[\d.,\s'’]*[^-:\d.,\s'’])"
_DIGITS = rf"[.,]?\d(?:[\d.,{GROUP_MARKS}]*\d)?(?:[eE][-+]?\d+)?"
_UNIT = r"[%‰°/\p{Sc}\pL][%°/²³·.\p{Sc}\pL]*(?: \pL[\pL.]*)?|[\pL/]*m[23]"
_AMOUNT = (
    rf"^(?P<sign>[-+−(]?){SPACES}(?P<before>{_CURRENCY})?{SPACES}"
    rf"(?P<digits>[-+−(]?{_DIGITS}[-−)]?|-){SPACES}(?P<after>{_UNIT})?(?P<end>[-−)]?)$"
)
_ORDINAL_OR_TIME = (
    r"(?i)st|nd|rd|th|[ap]\.?m|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?"
    r"|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?"
)
_WITH_DECIMAL_POINT = r"(US|AU?|CA?|NZ|HK|SG?|NT)? ?\$|[£¥￥₹₩₱฿₪]|USD|GBP|JPY|CNY|INR|AUD|NZD|Rs"


def numbers_and_units(words: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each word in its two parts. One that is no amount is its own number, with the unit ''."""
    sign, before, digits, after, end = pc.extract_regex(words.cast(pa.string()), _AMOUNT).flatten()
    is_dash = pc.equal(digits, "-")  # Accounts write a zero as $ -.
    has_currency = pc.or_(pc.not_equal(before, ""), pc.match_substring_regex(after, r"^\p{Sc}"))
    is_amount = pc.and_not(
        pc.or_(has_currency, pc.invert(is_dash)),
        pc.match_substring_regex(after, rf"^({_ORDINAL_OR_TIME})\.?$"),
    ).fill_null(False)
    numbers = pc.binary_join_element_wise(sign, pc.if_else(is_dash, "0", digits), end, "")
    units = pc.utf8_trim(pc.binary_join_element_wise(before, after, " "), " .")
    return pc.if_else(is_amount, numbers.cast(words.type), words), pc.if_else(is_amount, units, "")


def may_be_amount(word: str) -> bool:
    """A quick test, since the full pattern is slow to compile."""
    return re.match(_AMOUNT_START, word) is not None or "Sc" in map(unicodedata.category, word)


def is_currency(unit: str) -> bool:
    return bool(pc.match_substring_regex(unit, f"^({_CURRENCY})$").as_py())


def has_decimal_point(currency: str) -> bool:
    """Whether those who use a currency write 1,200 for a number over a thousand."""
    return re.fullmatch(_WITH_DECIMAL_POINT, currency) is not None
