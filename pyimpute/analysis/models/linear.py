"""Linear regression."""

from functools import partial

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute.analysis.fit import Explained, Fit, Likelihood, linear_likelihood
from pyimpute.analysis.models.columns import model_columns, numeric_response
from pyimpute.analysis.models.engine import LINEAR
from pyimpute.analysis.models.fitting import ModelData
from pyimpute.analysis.prediction import Predictor
from pyimpute.formulas.frame import labelled
from pyimpute.survey.refitting import replicate_steps
from pyimpute.survey.variance import degrees_of_freedom, total_covariance


def linear(data: ModelData) -> Fit:
    """Least squares on the complete rows; with a design, weighted and with its covariance."""
    data.formula.require_plain("linear")
    sample, intercept, columns = data.cases, data.formula.intercept, model_columns(data.cases)
    y, rows = numeric_response(sample) - sample.offset, sample.rows
    x, change, names = columns.x, columns.change, columns.names
    centre = y.mean() if intercept else 0.0

    if data.design is None:
        df_resid = len(rows) - len(names)
        params, covariance = data.engine[LINEAR].fit(x, y - centre)
    else:
        df_resid = degrees_of_freedom(data.domain)
        params, covariance = data.engine[LINEAR].survey_fit(x, y - centre, rows, data.domain)
    residuals = y - centre - x @ params
    params = labelled(change @ params + centre * (np.arange(len(names)) == 0), names)

    predictor = Predictor(sample, names)
    return Fit(
        params,
        change @ covariance @ change.T,
        df_resid,
        nobs=len(rows),
        ancillary=columns.intercepts,
        notes=columns.notes(data),
        survey=data.design is not None,
        likelihood=partial(_likelihood, predictor, y, params),
        influence=partial(_influence, data, residuals),
        refit=partial(_refit, x, residuals, change, params.to_numpy()) if data.replicated else None,
        predictor=predictor,
        explained=partial(_explained, data, y, residuals, len(names)),
    )


def _influence(data: ModelData, residuals: Floats) -> Floats:
    """The matrix is built again, since m of them would outweigh the data."""
    columns = model_columns(data.cases)
    weighted = columns.x.T * data.weights
    return (columns.change @ np.linalg.inv(weighted @ columns.x) @ (weighted * residuals)).T


def _refit(x: Floats, residuals: Floats, change: Floats, params: Floats, weights: Floats) -> Floats:
    return params + replicate_steps(x, weights, weights * residuals) @ change.T


def _likelihood(predictor: Predictor, y: Floats, params: pd.Series) -> Likelihood:
    return linear_likelihood(y, predictor.rows().matrix, params.to_numpy())


def _explained(data: ModelData, y: Floats, residuals: Floats, terms: int) -> Explained:
    """As in R, a model with no intercept is compared with zero."""
    weights, intercept, rows = data.weights, data.formula.intercept, len(y)
    squares = (y - intercept * np.average(y, weights=weights)) ** 2
    left = float(weights @ residuals**2 / (total := weights @ squares))
    variance = 1 / (rows - 3)
    if data.design is not None and terms > intercept:
        influence = np.zeros((len(data.frame), 1))
        influence[data.cases.rows, 0] = weights * (left * squares - residuals**2) / total
        variance = total_covariance(influence, data.domain)[0, 0] / (4 * (1 - left) * left**2)
    return Explained(1 - left, 1 - left * (rows - intercept) / (rows - terms), variance)
