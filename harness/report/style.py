"""How figures look: one colour, marker and dash for each solver, on every page."""

import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure

INK = "#222222"
ACCENT = "#0072B2"
ALARM = "#C1121F"
MUTED = "#8A8A8A"
PAGE_WIDTH = 7.2  # inches: two columns of a journal page

_DASHED, _DOTTED, _DASH_DOT = (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2))
_CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Source Han Sans SC",
    "WenQuanYi Zen Hei",
    "WenQuanYi Micro Hei",
    "Droid Sans Fallback",
    "PingFang SC",
    "Hiragino Sans GB",
    "Arial Unicode MS",
)


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str
    dashes: Any = "-"
    filled: bool = True

    def line(self, **changes: Any) -> dict[str, Any]:
        """Return the keywords for `Axes.plot`."""
        return {
            "color": self.colour,
            "marker": self.marker,
            "linestyle": self.dashes,
            "markerfacecolor": self.colour if self.filled else "white",
            # Hollow markers are larger, to show as a ring where another solver's lies on top.
            "markersize": 6 if self.marker == "*" else 3.6 if self.filled else 5.2,
            **changes,
        }


# Colours from Okabe and Ito and from Paul Tol, which the colour-blind can tell apart. No two looks
# share a marker and fill, so greyscale works too.
_BUILT_IN = {
    "cndo-plus": Look("#D55E00", "o"),
    "cndo": Look("#E69F00", "s", _DASHED),
    "cndo-em": Look("#882255", "D", _DASH_DOT),
    "pso": Look("#999933", "X", _DOTTED),
    "cno-sbl": Look("#332288", "P"),
    "pnn-sbl": Look("#AA4499", "p", _DASHED, filled=False),
    "em-sbl": Look("#0072B2", "^"),
    "ga-fsbl": Look("#56B4E9", "v", _DASHED),
    "if-sbl": Look("#117733", "<", _DOTTED, filled=False),
    "ggamp-sbl": Look("#CC79A7", ">", _DASH_DOT, filled=False),
    "fast-laplace": Look("#009E73", "s", filled=False),
    "omp": Look("#666666", "o", _DASHED, filled=False),
    "lasso": Look("#44AA99", "h", _DOTTED),
    "ard": Look("#CC6677", "D", _DASHED, filled=False),
    "oracle": Look("#000000", "*", _DOTTED),
}
_SPARE_COLOURS = ("#004488", "#997700", "#994455", "#228833", "#6699CC", "#AA3377", "#555555")
_SPARE_MARKERS = [(marker, False) for marker in "^vXPhd*"] + [(marker, True) for marker in "d<>p"]


def looks_for(labels: Iterable[str]) -> dict[str, Look]:
    """Return each label's look, which depends on its neighbours only where two would clash."""
    labels = list(labels)
    looks = {label: _BUILT_IN[label] for label in labels if label in _BUILT_IN}
    colours_taken: set[int] = set()
    markers_taken: set[int] = set()
    for label in sorted(set(labels) - set(looks)):
        number = zlib.crc32(label.encode())
        colour = _SPARE_COLOURS[_next_free(number, len(_SPARE_COLOURS), colours_taken)]
        marker, filled = _SPARE_MARKERS[_next_free(number, len(_SPARE_MARKERS), markers_taken)]
        looks[label] = Look(colour, marker, ("-", _DASHED, _DASH_DOT)[number % 3], filled)
    return looks


def _next_free(wanted: int, choices: int, taken: set[int]) -> int:
    if len(taken) == choices:
        taken.clear()
    while wanted % choices in taken:
        wanted += 1
    taken.add(wanted % choices)
    return wanted % choices


@contextmanager
def figure_style() -> Iterator[None]:
    """Draw and save figures inside this, so that the user's settings neither leak nor change."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    settings: Any = {
        "font.family": ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed)],
        "font.size": 7.5,
        "axes.titlesize": 8,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#E8E8E8",
        "grid.linewidth": 0.5,
        "figure.titlesize": 8.5,
        "figure.labelsize": 7.5,
        "legend.frameon": False,
        "legend.fontsize": 7,
        "lines.linewidth": 1.0,
        "lines.markeredgewidth": 0.7,
        "pdf.fonttype": 42,  # Journals refuse the default Type 3.
        "savefig.dpi": 200,
    }
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(settings)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_figure(height: float, width: float = PAGE_WIDTH) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")
