"""The look of every figure."""

import io
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
GREY = "#8a8a8a"
DIVERGING = "PuOr"


def new_figure(width: float = 7.5, height: float = 4.2) -> "Figure":
    """An empty figure, sized in inches. Dollar signs in its labels stay text."""
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.rcsetup import cycler

    matplotlib.rcParams.update(
        {
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "font.size": 10,
            "legend.frameon": False,
            "pdf.fonttype": 42,
            "text.parse_math": False,
        }
    )
    return Figure(figsize=(width, height), layout="constrained")


def image_bytes(figure: "Figure", kind: str) -> bytes:
    """As "png" or "pdf". Without dates and versions, the same figure is the same bytes."""
    image = io.BytesIO()
    figure.savefig(image, format=kind, dpi=150, metadata={"Software" if kind == "png" else "CreationDate": None})
    return image.getvalue()
