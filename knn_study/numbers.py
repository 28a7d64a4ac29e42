"""One way to write a quantity, in sentences, in tables and on axes."""

from math import floor, log10

LONGEST = 18  # digits either side of the point, past which only an exponent is readable


def spec_for(size: float, digits: int) -> str:
    """A format that shows a number of this size to at least so many significant digits."""
    before_point = floor(log10(abs(size))) + 1 if size else 1
    if abs(before_point) > LONGEST:
        return f".{digits}g"
    return f",.{max(digits - before_point, 0)}f"


def written(value: float, digits: int = 6) -> str:
    """1,227,623 or 0.00125: thousands marked, and no trailing zeros after the point."""
    text = format(value, "z" + spec_for(value, digits))
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text
