"""Synthetic longitudinal health data, with the evidence to release it."""

__version__ = "0.5.0"

from importlib import import_module
from typing import TYPE_CHECKING

# Each name loads its module on first use, so importing the package costs nothing.
_HOME = {
    "Avatar": ".generators.blending.avatar",
    "Calibrated": ".generators.dosing.calibrated",
    "Cohort": ".kinds.cohort.table",
    "Cox": ".analysis.refit",
    "Dosing": ".kinds.dosing.table",
    "Events": ".kinds.logs.events",
    "Gaussian": ".generators.tabular.baselines",
    "Gee": ".analysis.refit",
    "Glm": ".analysis.refit",
    "HealthGan": ".generators.tabular.healthgan",
    "InputError": ".errors",
    "Measurements": ".kinds.logs.measurements",
    "Mixed": ".analysis.refit",
    "Parzen": ".generators.tabular.baselines",
    "Pca": ".generators.blending.pca",
    "PopulationModel": ".generators.dosing.population",
    "Prior": ".generators.dosing.prior",
    "ProtectionWarning": ".errors",
    "Spec": ".kinds.spec",
    "StatisticalWarning": ".errors",
    "Vambn": ".generators.vambn.model",
    "VisitChain": ".generators.chain.model",
    "audit": ".evaluation.privacy.audit",
    "compare": ".evaluation.comparison",
    "donald_modules": ".datasets.donald",
    "evaluate": ".evaluation.report",
    "fit_mixed": ".analysis.mixed",
    "fit_study": ".pk.study",
    "load": ".generators.methods",
    "paper_metrics": ".evaluation.comparison",
    "pool": ".analysis.pooling",
    "propose_modules": ".generators.vambn.modules",
    "read_atus": ".datasets.atus",
    "read_donald": ".datasets.donald",
    "read_dosing": ".kinds.dosing.reading",
    "read_table": ".files.tables",
    "refit": ".analysis.refit",
    "simulate_diaries": ".datasets.logs",
    "simulate_nutrition": ".datasets.nutrition",
    "simulate_transfers": ".datasets.logs",
    "simulate_trial": ".datasets.trial",
    "synthesize": ".release",
    "train_on_synthetic": ".analysis.prediction",
    "trend_studies": ".analysis.trends",
    "trend_study": ".analysis.trends",
    "write_table": ".files.tables",
}
__all__ = list(_HOME)

if TYPE_CHECKING:
    from .analysis.mixed import fit_mixed as fit_mixed
    from .analysis.pooling import pool as pool
    from .analysis.prediction import train_on_synthetic as train_on_synthetic
    from .analysis.refit import Cox as Cox
    from .analysis.refit import Gee as Gee
    from .analysis.refit import Glm as Glm
    from .analysis.refit import Mixed as Mixed
    from .analysis.refit import refit as refit
    from .analysis.trends import trend_studies as trend_studies
    from .analysis.trends import trend_study as trend_study
    from .kinds.cohort.table import Cohort as Cohort
    from .kinds.dosing.reading import read_dosing as read_dosing
    from .kinds.dosing.table import Dosing as Dosing
    from .errors import InputError as InputError
    from .errors import ProtectionWarning as ProtectionWarning
    from .errors import StatisticalWarning as StatisticalWarning
    from .files.tables import read_table as read_table
    from .files.tables import write_table as write_table
    from .kinds.logs.events import Events as Events
    from .kinds.logs.measurements import Measurements as Measurements
    from .kinds.spec import Spec as Spec
    from .datasets.atus import read_atus as read_atus
    from .datasets.donald import donald_modules as donald_modules
    from .datasets.donald import read_donald as read_donald
    from .datasets.logs import simulate_diaries as simulate_diaries
    from .datasets.logs import simulate_transfers as simulate_transfers
    from .datasets.nutrition import simulate_nutrition as simulate_nutrition
    from .datasets.trial import simulate_trial as simulate_trial
    from .evaluation.comparison import compare as compare
    from .evaluation.comparison import paper_metrics as paper_metrics
    from .evaluation.privacy.audit import audit as audit
    from .evaluation.report import evaluate as evaluate
    from .generators.blending.avatar import Avatar as Avatar
    from .generators.blending.pca import Pca as Pca
    from .generators.chain.model import VisitChain as VisitChain
    from .generators.dosing.calibrated import Calibrated as Calibrated
    from .generators.dosing.population import PopulationModel as PopulationModel
    from .generators.dosing.prior import Prior as Prior
    from .generators.methods import load as load
    from .generators.tabular.baselines import Gaussian as Gaussian
    from .generators.tabular.baselines import Parzen as Parzen
    from .generators.tabular.healthgan import HealthGan as HealthGan
    from .generators.vambn.model import Vambn as Vambn
    from .generators.vambn.modules import propose_modules as propose_modules
    from .pk.study import fit_study as fit_study
    from .release import synthesize as synthesize
else:

    def __getattr__(name):
        if name not in _HOME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOME[name], __name__), name)

    def __dir__():
        return [*__all__, "__version__"]
