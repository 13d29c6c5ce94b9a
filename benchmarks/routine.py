"""How often results are flagged, and how well models transfer, on public spectra.

Usage: python benchmarks/routine.py [--method glm] [DIRECTORY]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from wavepick.engine import Settings, fit, predict, read
from wavepick.engine.errors import SettingsError
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.prediction import Flag
from wavepick.engine.prediction.transfer import TransferOptions, transfer

# The file, its reference, and its own test set if it has one.
DATASETS = [
    ("corn_m5", "protein", None),
    ("tablet_1", "assay", "set=test"),
    ("soil", "Nt", "train=0"),
    ("tecator", "fat", "set=test"),
    ("sugarcane", "TS", None),
    ("fishoil_raman", "iodine", None),
]
SECOND_INSTRUMENTS = {"tablet_1": ["tablet_2"], "corn_m5": ["corn_mp5", "corn_mp6"]}
OUTLIER_FLAGS = (Flag.OUTSIDE_RANGE, Flag.HIGH_LEVERAGE, Flag.HIGH_RESIDUAL)
BAND_HEIGHTS = (0.03, 0.1, 0.3)
FOLD_COUNT = 4
STANDARDS = "30"


def fit_folds(data, y, test_rule, method):
    """Return one fit with `test_rule`, or without it one fit for each held-out fold of samples."""
    settings = Settings(y=y, method=method, sizes="1-3", workers=1)
    if test_rule:
        return [fit(data, settings.replace(test=test_rule))]
    samples = np.unique(data.get_column(data.group_column or "id"), return_inverse=True)[1]
    folds = np.random.default_rng(0).permutation(samples.max() + 1)[samples] % FOLD_COUNT
    data = replace(data, columns=data.columns | {"fold": tuple(map(str, folds))})
    return [fit(data, settings.replace(test=f"fold={fold}")) for fold in range(FOLD_COUNT)]


def get_rank(result):
    return result.recommendation.rank or 1


def compute_flag_rates(result):
    """Return each outlier flag, their union and the band detection rates, by test spectrum."""
    rank = get_rank(result)
    test_data = result.data.take(result.get_rows(RowRole.TEST))
    clean_flags = [
        predict(result, test_data, rank).flag_masks[flag][:, 0] for flag in OUTLIER_FLAGS
    ]
    # Positions on the axis from 0 to 1, and a band's standard deviation is a sixtieth of it.
    positions = np.linspace(0, 1, len(test_data.axis))
    span = np.ptp(test_data.values.mean(axis=0))
    bands = [
        np.exp(-0.5 * ((positions - centre) * 60) ** 2) for centre in (0.1, 0.3, 0.5, 0.7, 0.9)
    ]
    detection_rates = []
    for height in BAND_HEIGHTS:
        contaminated = (
            replace(test_data, values=test_data.values + height * span * band) for band in bands
        )
        flag_mask = predict(result, contaminated, rank).flag_masks[Flag.HIGH_RESIDUAL]
        detection_rates.append(flag_mask.reshape(len(bands), -1).mean(axis=0))
    return np.column_stack([*clean_flags, np.any(clean_flags, axis=0), *detection_rates])


def build_flag_row(name, fits):
    table = np.vstack([compute_flag_rates(result) for result in fits])
    return [name, len(table), *(f"{fraction:.1%}" for fraction in table.mean(axis=0))]


def transfer_fits(fits, primary, secondary, method):
    options = TransferOptions(method=method, standards=STANDARDS)
    return [transfer(result, primary, secondary, get_rank(result), options) for result in fits]


def build_transfer_row(name, method, transferred_fits):
    errors = np.array([result.transfer.errors[0][2:] for result in transferred_fits])
    primary_rmse, rmse_before, rmse_after = np.sqrt(np.mean(errors**2, axis=0))
    within_interval = []
    for result in transferred_fits:
        predictions = predict(result, result.data.take(result.get_rows(RowRole.TEST)))
        within_interval += list(
            (predictions.lower <= predictions.reference)
            & (predictions.reference <= predictions.upper)
        )
    selected_methods = " ".join(
        dict.fromkeys(result.transfer.method for result in transferred_fits)
    )
    rmse_cells = (f"{rmse:.3g}" for rmse in (primary_rmse, rmse_before, rmse_after))
    return [
        name,
        method,
        selected_methods,
        *rmse_cells,
        f"{rmse_after / primary_rmse:.2f}",
        f"{np.mean(within_interval):.1%}",
    ]


def print_table(headers, rows):
    for cells in [headers, ["---"] * len(headers), *rows]:
        print("|", " | ".join(map(str, cells)), "|")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).parents[2] / "shared" / "data" / "spectra"
    parser.add_argument("directory", nargs="?", type=Path, default=default)
    parser.add_argument("--method", default="pls")
    arguments = parser.parse_args()
    flag_rows = []
    transfer_rows = []
    for name, y, test_rule in DATASETS:
        data = read(arguments.directory / f"{name}.csv")
        fits = fit_folds(data, y, test_rule, arguments.method)
        flag_rows.append(build_flag_row(name, fits))
        for secondary_name in SECOND_INSTRUMENTS.get(name, []):
            secondary = read(arguments.directory / f"{secondary_name}.csv")
            for method in ("bias", "slope", "pds", "auto"):
                try:
                    transferred_fits = transfer_fits(fits, data, secondary, method)
                except SettingsError:
                    transfer_rows.append([secondary_name, method, "refused", *[""] * 5])
                else:
                    transfer_rows.append(
                        build_transfer_row(secondary_name, method, transferred_fits)
                    )
            flag_rows.append(build_flag_row(f"{secondary_name}, transferred", transferred_fits))
    bands = (f"Band of {height:.0%}" for height in BAND_HEIGHTS)
    print_table(["Data", "Test spectra", *OUTLIER_FLAGS, "Any", *bands], flag_rows)
    errors = ["First", "Before", "After", "After / first", "In the 95% interval"]
    print_table(["To", "Method", "Used", *errors], transfer_rows)


if __name__ == "__main__":
    main()
