"""An exact amount in one currency."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal

# Digits after the point, where ISO 4217 does not say 2.
_DIGITS = {
    **dict.fromkeys(("BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW", "PYG"), 0),
    **dict.fromkeys(("RWF", "UGX", "VND", "VUV", "XAF", "XOF", "XPF"), 0),
    **dict.fromkeys(("BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"), 3),
}


def minor_digits(currency: str) -> int:
    return _DIGITS.get(currency.upper(), 2)


@dataclass(frozen=True, slots=True)
class Money:
    """`amount` is in whole units (dollars, yen); `currency` is an upper-case ISO 4217 code."""

    amount: Decimal
    currency: str

    def __post_init__(self) -> None:
        code = self.currency
        if not (isinstance(code, str) and len(code) == 3 and code.isascii() and code.isalpha()):
            raise ValueError(f"{code!r} is not a three-letter currency code")
        try:
            amount = Decimal(str(self.amount))
        except ArithmeticError:
            amount = Decimal("NaN")
        if not amount.is_finite():
            raise ValueError(f"{self.amount!r} is not an amount")
        object.__setattr__(self, "amount", amount)
        object.__setattr__(self, "currency", code.upper())

    def __str__(self) -> str:
        digits = minor_digits(self.currency)
        rounded = f"{self.amount:,.{digits}f}"
        exact = Decimal(rounded.replace(",", "")) == self.amount
        return f"{rounded if exact else f'{self.amount:,f}'} {self.currency}"
