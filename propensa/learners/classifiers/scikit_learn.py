"""Any scikit-learn classifier as a learner: seeded, cross-fitted and Platt scaled."""

from sklearn.base import BaseEstimator, clone

from propensa.arrays import Floats
from propensa.kernels.threads import one_openmp_thread
from propensa.learners.platt import platt_scale, shrunk_logit
from propensa.learners.training import Prediction, Training


def predict(classifier: BaseEstimator, max_rows: int, data: Training) -> Prediction:
    def decisions(fold: int) -> Floats:
        # Nested estimators too. Parallel jobs would add their votes in another order each time.
        fixed = {"random_state": int(data.run.rng(f"classifier {fold}").integers(2**32)), "n_jobs": None}
        parameters = {name: fixed[last] for name in classifier.get_params() if (last := name.split("__")[-1]) in fixed}
        train, test = data.train_rows(fold, max_rows), data.x[data.test_rows(fold)]
        with one_openmp_thread():
            model = clone(classifier).set_params(**parameters).fit(data.x[train], data.y[train].astype(int))
            if hasattr(model, "predict_proba"):
                return shrunk_logit(model.predict_proba(test)[:, 1], data.treated_share)
            return model.decision_function(test)

    return Prediction(platt_scale(data.cross_predict(decisions), data.y))
