"""Draws the speed-ups as an SVG bar chart."""
import math
from html import escape

COLOURS = ("#0072b2", "#e69f00", "#999999")
LEFT, WIDTH, TOP, BAR = 180, 560, 64, 11


def speedup_chart(title: str, series: list[str], speedups: dict[str, list[float]]) -> str:
    """A group of bars for each query.  They start at 1x, on a logarithmic axis."""
    exponents = [math.log2(value) for values in speedups.values() for value in values]
    low, high = math.floor(min(0, *exponents)), math.ceil(max(1, *exponents))
    group_height = BAR * (len(series) + 1)
    bottom = TOP + group_height * len(speedups)

    def x(value: float) -> float:
        return round(LEFT + WIDTH * (math.log2(value) - low) / (high - low), 1)

    def text(left: float, top: float, content: str, style: str = "") -> str:
        return f'<text x="{left}" y="{top}" {style}>{escape(content)}</text>'

    parts = ['<rect width="100%" height="100%" fill="white"/>', text(10, 22, title, 'font-size="15"')]
    for i, name in enumerate(series):
        parts += [f'<rect x="{LEFT + 170 * i}" y="36" width="11" height="11" fill="{COLOURS[i]}"/>',
                  text(LEFT + 170 * i + 16, 46, name)]
    for tick in (2.0 ** exponent for exponent in range(low, high + 1)):
        parts += [f'<path d="M{x(tick)} {TOP - 6}V{bottom}" stroke="{"#333" if tick == 1 else "#ddd"}"/>',
                  text(x(tick), bottom + 16, f"{tick:g}x", 'text-anchor="middle"')]
    for row, (query, values) in enumerate(speedups.items()):
        top = TOP + group_height * row
        parts.append(text(LEFT - 10, top + BAR * len(series) / 2 + 4, query, 'text-anchor="end"'))
        for i, value in enumerate(values):
            start, end = sorted((x(1), x(value)))
            parts += [f'<rect x="{start}" y="{top + BAR * i}" width="{end - start:.1f}" height="{BAR - 1}" '
                      f'fill="{COLOURS[i]}"/>', text(end + 4, top + BAR * i + 9, f"{value:.1f}", 'font-size="10"')]
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 50}" height="{bottom + 28}" '
                      'font-family="sans-serif" font-size="12">', *parts, "</svg>\n"])
