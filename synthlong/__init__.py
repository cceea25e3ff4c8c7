"""Synthetic longitudinal health data, with the evidence to release it."""

__version__ = "0.1.0"

from importlib import import_module
from typing import TYPE_CHECKING

# Each name loads its module on first use, so importing the package costs nothing.
_HOME = {
    "Cohort": ".data.cohort",
    "InputError": ".data.errors",
    "VisitChain": ".generators.chain.model",
    "evaluate": ".evaluation.report",
    "load": ".generators.methods",
    "read_table": ".data.files",
    "simulate_nutrition": ".datasets.nutrition",
    "synthesize": ".release",
    "write_table": ".data.files",
}
__all__ = list(_HOME)

if TYPE_CHECKING:
    from .data.cohort import Cohort as Cohort
    from .data.errors import InputError as InputError
    from .data.files import read_table as read_table, write_table as write_table
    from .datasets.nutrition import simulate_nutrition as simulate_nutrition
    from .evaluation.report import evaluate as evaluate
    from .generators.chain.model import VisitChain as VisitChain
    from .generators.methods import load as load
    from .release import synthesize as synthesize
else:

    def __getattr__(name):
        if name not in _HOME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOME[name], __name__), name)

    def __dir__():
        return [*__all__, "__version__"]
