"""Frame rates as people type them."""

from fractions import Fraction


def exact_rate(fps: float) -> Fraction:
    """23.98, 29.97 and their kin mean multiples of 1000/1001."""
    ntsc = Fraction(round(fps * 1.001) * 1000, 1001)
    return ntsc if fps > 10 and abs(ntsc - fps) < 0.005 else Fraction(fps).limit_denominator(1000)
