"""How the files beside this one were made. They must open for ever, so it replaces none."""

import json
from pathlib import Path

import numpy as np

from wavepick.engine import Settings, Spectra, TransferOptions, fit, predict, save, transfer, update

FOLDER = Path(__file__).parent
ROWS, WIDTH = 30, 12
CHAIN = "absorbance+sg:5:2:0+msc+block:2+detrend:1+snv+autoscale"
QUICK = Settings(test="set=test", nested=3, folds=3, factors=2, workers=1)


def spectra():
    """Transmittances of mixtures of two bands, in which the reference is slightly curved."""
    random, wavelengths = np.random.default_rng(1), 1000 + 2.0 * np.arange(WIDTH)
    bands = np.exp(-(((wavelengths - [[1005], [1016]]) / 4) ** 2))
    amounts = random.uniform(0.2, 1, (ROWS, 2))
    columns = {
        "fat": 10 * amounts[:, 0] ** 2 + random.normal(0, 0.2, ROWS),
        "kind": np.where(amounts[:, 0] > amounts[:, 1], "süß", "sour"),
        "set": np.where(np.arange(ROWS) % 6 == 5, "test", "calibration"),
        "lot": np.arange(ROWS),
    }
    values = 10 ** -(amounts @ bands + random.normal(0.1, 0.005, (ROWS, WIDTH)))
    return Spectra.from_arrays(values, wavelengths, columns)


def fits():
    data = spectra()
    numbers = QUICK.replace(
        y="fat", method="glm,pls,kpls,ann", preprocess=["none", CHAIN], group="lot",
        sizes="1-2", keep=2, max_predictors=3,
    )  # fmt: skip
    old = fit(data.take(range(24)), numbers, exclusions={"3": "vial cracked", "6": ""})
    yield "numbers", update(old, data.take(range(24, ROWS))).choose(2)
    classes = fit(data, QUICK.replace(y="kind", method="plsda", preprocess=["none", "snv"]))
    second = Spectra.from_arrays(0.9 * data.values + 0.02, data.axis.positions, data.columns)
    options = TransferOptions(method="pds", window=2, standards=10)
    yield "classes", transfer(classes, data, second, options=options)


def results(made):
    """What each model says of the last three spectra."""
    for rank, model in enumerate(made.models, 1):
        found = predict(made, made.data.take(range(len(made.data))[-3:]), rank)
        yield {
            "name": model.name,
            "hash": found.model_hash,
            "predicted": found.predicted.tolist(),
            "upper": None if found.classes else found.upper.tolist(),
            "classes": found.classes,
        }


if __name__ == "__main__":
    for name, made in fits():
        save(made, FOLDER / f"{name}.wpk")
        lines = (json.dumps(record) + "\n" for record in results(made))
        (FOLDER / f"{name}.jsonl").write_text("".join(lines), "ascii")
