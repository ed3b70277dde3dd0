"""SparseBayesRegressor beside ARDRegression and LassoCV on scikit-learn's diabetes data.

Every model gets the same folds: five, repeated with ten shuffles. Prints a Markdown table.
"""

import time

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_diabetes
from sklearn.linear_model import ARDRegression, LassoCV
from sklearn.model_selection import RepeatedKFold
from threadpoolctl import threadpool_limits

from harness import SparseBayesRegressor

MODELS = {
    "cndo-plus": SparseBayesRegressor(),
    "em-sbl": SparseBayesRegressor("em-sbl"),
    "ARDRegression": ARDRegression(),
    "LassoCV": LassoCV(),
}


def table_row(name: str, model: BaseEstimator) -> str:
    X, y = load_diabetes(return_X_y=True)
    clone(model).fit(X, y)  # Loads any compiled code before the timing.
    scores, sizes, seconds, covered = [], [], [], []
    for train, test in RepeatedKFold(n_splits=5, n_repeats=10, random_state=0).split(X):
        start = time.process_time()
        fitted = clone(model).fit(X[train], y[train])
        seconds.append(time.process_time() - start)
        scores.append(fitted.score(X[test], y[test]))
        sizes.append(np.count_nonzero(fitted.coef_))
        if not isinstance(model, LassoCV):
            mean, std = fitted.predict(X[test], return_std=True)
            covered.extend(np.abs(y[test] - mean) < 1.96 * std)
    coverage = f"{np.mean(covered):.1%}" if covered else "none"
    return (
        f"| {name} | {np.mean(scores):.3f} ± {np.std(scores):.3f} | {np.mean(sizes):.1f} "
        f"| {coverage} | {1000 * np.median(seconds):.1f} |"
    )


if __name__ == "__main__":
    print("| model | test R², mean ± s.d. | features kept | in the 95% interval | fit, ms |")
    print("| --- | --- | --- | --- | --- |")
    with threadpool_limits(1):
        for name, model in MODELS.items():
            print(table_row(name, model))
