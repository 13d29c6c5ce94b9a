"""Method comparison, batch prediction, calibration update and transfer."""

import csv
from dataclasses import replace
from pathlib import Path

import pytest

from support.app_driver import write_csv
from support.fit_factories import make_fit
from support.instrument_simulation import AXIS, make_mixtures, simulate_secondary_instrument
from wavepick.engine import Settings, fit, store
from wavepick.engine.prediction import predict
from wavepick.engine.prediction.transfer import TransferOptions, transfer
from wavepick.engine.report.charts.comparison import build_comparison_chart
from wavepick.engine.report.comparison import contenders
from wavepick.engine.spectra.dataset import Spectra

COMPILE_TIMEOUT_SECONDS = 600
FIT = make_fit(make_mixtures(60, prefix="S"), [[10, 20, 30], [10, 20]])
NEW_SPECTRA = make_mixtures(6, 1, range_fraction=0.5)


def build_latent_fit(**settings):
    settings = {"y": "fat", "method": "pls", "factors": 4, "workers": 1} | settings
    return fit(make_mixtures(40, prefix="S"), Settings(**settings), exclusions={"S3": "spilt"})


def write_scan_file(name, data, *ids):
    Path("scans").mkdir(exist_ok=True)
    write_csv(Path("scans", name), replace(data, ids=ids, columns={}))


def read_csv_rows(name, delimiter=","):
    return list(csv.DictReader(Path(name).read_text("utf-8").splitlines(), delimiter=delimiter))


async def test_one_key_selects_all_methods_and_pipelines(launch_app):
    async with launch_app(FIT) as driver:
        await driver.press("S", "b")
        await driver.wait_for_text("--method all --preprocess auto")
        await driver.press("down", "d", "a")
        assert driver.app.state.form_values["method"] == "all"


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_methods_are_compared_and_stack_members_are_listed(launch_app, size):
    result = build_latent_fit(method="pls,pcr", preprocess=["none", "snv"])
    comparison_rows = contenders(result)
    recommended_rank = result.recommendation.rank
    stack_predictor = result.model(1).predictor
    async with launch_app(result, size) as driver:
        await driver.press("home", "4")
        await driver.wait_for_text("4 Members", stack_predictor.members[0].name, "■■■", "M Methods")
        await driver.press("right", "enter")
        await driver.wait_for_text("4 By size")
        assert (
            result.model(driver.app.active_screen.model_list.rank).family
            == stack_predictor.members[1].family
        )

        await driver.press("M")
        await driver.wait_for_text(
            "1 Stack",
            f"* {recommended_rank} PLS",
            *(f"{entry.rank} {entry.kind} {entry.name}" for entry in comparison_rows),
        )
        await driver.press(
            "home",
            *["down"] * [entry.rank for entry in comparison_rows].index(recommended_rank),
            "c",
        )
        chart = build_comparison_chart(result, "fat")
        legend = (f"{entry.symbol} {entry.label}" for entry in chart.series)
        kinds = " ".join(name for name, *_ in chart.bands)
        await driver.wait_for_text(*legend, kinds, result.recommendation.reason)
        await driver.press("end", "enter")
        assert driver.app.active_screen.model_list.rank == comparison_rows[-1].rank
        await driver.press("M", "t")
        await driver.wait_for_text("for fat by kind and preprocessing")


async def test_single_method_fit_disables_comparison(launch_app):
    async with launch_app(FIT) as driver:
        await driver.press("M", "H", ":", *"methods")
        await driver.wait_for_text("Review", "No match")


async def test_prediction_flags_unreadable_file_and_outlying_spectrum(launch_app):
    write_scan_file("a.csv", NEW_SPECTRA.take([0]), "good")
    Path("scans/b.csv").write_bytes(b"")
    write_scan_file(
        "c.csv",
        replace(NEW_SPECTRA.take([1]), values=NEW_SPECTRA.values[[1]] + (AXIS > 1100)),
        "odd",
    )
    async with launch_app(FIT) as driver:
        await driver.press("p", *"scans", "ctrl+f")
        await driver.wait_for_text("! b.csv No result:", "2 flagged, 1 with no result")
        assert all(
            text.rstrip().endswith("…")
            for text in driver.screen_text.splitlines()
            if "! odd" in text
        )
        await driver.press("g", "g")
        await driver.wait_for_text(
            "odd: the spectrum has features that the calibration's spectra lack"
        )
        await driver.press("w", "enter")
    flags = [row["flags"] for row in read_csv_rows("scans-predicted.csv")]
    assert flags == ["", "no-result", "high-residual"]


async def test_batches_are_averaged_and_appended_once_with_stored_options(launch_app):
    repeats = replace(NEW_SPECTRA.take([0, 0]), values=NEW_SPECTRA.values[[0, 0]] + [[0], [1e-4]])
    write_scan_file("mon.csv", repeats, "A_1", "A_2")
    async with launch_app(FIT) as driver:
        await driver.press("p", *"scans", "ctrl+f", "o")
        await driver.set_field("id_pattern", "{id}_*")
        await driver.press("y", "a")
        await driver.wait_for_text("1 average", "With “average”")
        await driver.press("L")
        await driver.set_field("columns", "id=Probe,predicted=Fett,nothing")
        await driver.press("y")
        await driver.wait_for_text("cannot take 'nothing'")
        await driver.set_field("columns", "id=Probe,predicted=Fett,scans")
        await driver.set_field("round", "2")
        await driver.press("down", "down", "enter", "y", "A", *"scans/lims.csv", "enter")
        await driver.wait_for_text("Added 1 result")

    write_scan_file("tue.csv", NEW_SPECTRA.take([2]), "B_1")
    async with launch_app("fit.wpk") as driver:
        await driver.press("p", "ctrl+f")
        await driver.wait_for_text("2 averages", "Nothing is flagged")
        await driver.press("A", "enter")
        await driver.wait_for_text("Added 1 result", "it had 1 already")
        write_scan_file("wed.csv", NEW_SPECTRA.take([3]), "C_1")
        await driver.press("r")
        await driver.wait_for_text("3 averages")
    values = predict(FIT, [repeats, NEW_SPECTRA.take([2])]).predicted[:, 0]
    first_result, second_result = (
        f"{value:.2f}".replace(".", ",") for value in (values[:2].mean(), values[2])
    )
    assert (
        Path("scans/lims.csv").read_text("utf-8")
        == f"Probe;Fett;scans\nA;{first_result};2\nB;{second_result};1\n"
    )


async def test_results_file_in_source_directory_is_not_appended_to_itself(launch_app):
    write_scan_file("mon.csv", NEW_SPECTRA.take([0]), "A")
    Path("scans/all.csv").write_text("id,predicted\nZ,1.5\n", "utf-8")
    async with launch_app(FIT) as driver:
        await driver.press("p", *"scans", "ctrl+f", "A", *"scans/all.csv", "enter")
        await driver.wait_for_text("Added 1 result")
    assert [row["id"] for row in read_csv_rows("scans/all.csv")] == ["Z", "A"]


async def test_saved_results_never_replace_their_spectra(launch_app):
    write_scan_file("mon.csv", NEW_SPECTRA.take([0]), "A")
    before = Path("scans/mon.csv").read_bytes()
    async with launch_app(FIT) as driver:
        await driver.press("p", *"scans", "ctrl+f", "w", *"scans/mon.csv", "enter", "y")
        await driver.wait_for_text("is an input")
    assert Path("scans/mon.csv").read_bytes() == before


async def test_mismatched_axis_is_rejected_unless_resampled(launch_app):
    midpoint_values = (NEW_SPECTRA.values[:, 1:] + NEW_SPECTRA.values[:, :-1]) / 2
    write_csv(Path("line.csv"), Spectra.from_arrays(midpoint_values, AXIS[:-1] + 1))
    async with launch_app(FIT) as driver:
        await driver.press("p", *"line.csv", "enter")
        await driver.wait_for_text("lacks the wavelengths")
        await driver.press("o", "enter", "y")
        await driver.wait_for_text("6 spectra", "With “resample”")


async def test_update_preserves_exclusions_and_compares_with_previous_fit(launch_app):
    new_spectra = make_mixtures(20, 2, prefix="N")
    write_csv(Path("year.csv"), replace(new_spectra, columns={}))
    reference_rows = [
        f"{name},{fat}"
        for name, fat in zip(new_spectra.ids, new_spectra.get_column("fat"), strict=True)
    ]
    Path("sheet.csv").write_text("\n".join(["id,fat", *reference_rows]), "utf-8")
    previous_fit = build_latent_fit()
    async with launch_app(previous_fit) as driver:
        await driver.press(":", *"update", "enter", *"year.csv", "enter")
        await driver.wait_for_text("no column 'fat'")
        await driver.press("l", *"sheet.csv", "enter")
        await driver.wait_for_text(
            "Old RMSE New RMSE", "new samples fat 20", timeout_seconds=COMPILE_TIMEOUT_SECONDS
        )
        await driver.press("enter")
        await driver.wait_for_text("59 rows", "unsaved")
        await driver.press("b", "q")
        await driver.wait_for_text("39 rows", "The newer fit is not saved")
        await driver.press("escape", "b", "S", "f")
        await driver.wait_for_text("Review", "59 rows", timeout_seconds=60)
        await driver.press("H", "w", "enter")
        await driver.wait_for_text("Saved")
    updated = store.load("fit-updated-fat.wpk")
    assert (updated.exclusions, updated.settings) == (
        previous_fit.exclusions,
        previous_fit.settings,
    )
    assert updated.update.added_row_count == 20


async def test_transfer_is_evaluated_saved_and_exported_but_not_refittable(launch_app):
    secondary_spectra = simulate_secondary_instrument(FIT.data)
    write_csv(Path("line.csv"), secondary_spectra)
    expected_fit = transfer(FIT, FIT.data, secondary_spectra, 1, TransferOptions(standards=10))
    errors = expected_fit.transfer.errors[0]
    async with launch_app(FIT) as driver:
        await driver.press("T", "enter", *"line.csv", "enter")
        await driver.set_field("standards", "1")
        await driver.press("y")
        await driver.wait_for_text("give from 2 up to the 60 samples")
        await driver.press("o")
        await driver.set_field("standards", "10")
        await driver.press("y")
        await driver.wait_for_text(
            "Second, before", f"{errors.before:#.4g} {errors.after:#.4g}", "unsaved"
        )
        await driver.press("enter")
        await driver.wait_for_text("10 standards", "only Test is this instrument's error")
        for keys in ("f", "U", "T", ["right", "x"], "Sf"):
            await driver.press(*keys)
            await driver.wait_for_text("Error", "Fit the original again")
            await driver.press("enter")
        assert driver.app.state.job is None
        await driver.press("R", "e", *"report", "enter", "enter")
        await driver.wait_for_text("Saved")
        await driver.press("w", "enter")
    assert (
        store.load("fit-transferred-fat.wpk").model().compute_short_hash()
        == expected_fit.model().compute_short_hash()
    )
    assert "Second, after" in Path("fit-transferred-fat-report-1.html").read_text("utf-8")


async def test_unsaved_fit_can_be_saved_before_transfer_replaces_it(launch_app):
    write_csv(Path("lab.csv"), FIT.data.take(range(20)))
    write_csv(Path("line.csv"), simulate_secondary_instrument(FIT.data))
    async with launch_app(FIT) as driver:
        await driver.press("down", "c", "T", "s", "enter", "down", "enter", *"lab.csv", "enter")
        await driver.press(*"line.csv", "enter", "y")
        await driver.wait_for_text("From lab.csv", "Judged by Rank 2")
    assert store.load("fit.wpk").chosen == 2


async def test_transfer_without_test_set_refers_to_history(launch_app):
    async with launch_app(
        transfer(FIT, FIT.data, simulate_secondary_instrument(FIT.data))
    ) as driver:
        await driver.wait_for_text("only History has this instrument's error", "H History")


async def test_pipeline_header_and_unvalidated_status_are_not_truncated(launch_app):
    async with launch_app(build_latent_fit(preprocess=["none", "snv"], nested=0)) as driver:
        await driver.wait_for_text("nX Chain", "recommended: not validated; n says why")


async def test_flags_are_counted_by_spectrum_when_there_are_several_references(launch_app):
    data = make_mixtures(40)
    data = replace(data, columns=data.columns | {"oil": data.get_column("fat")[::-1]})
    two_reference_fit = fit(
        data, Settings(y=["fat", "oil"], method="pls", factors=3, nested=0, workers=1)
    )
    write_scan_file("a.csv", data.take([0, 1]), "A", "B")
    Path("scans/b.csv").write_text("id,1,2,3\nC,1,2,4\n", "utf-8")
    async with launch_app(two_reference_fit) as driver:
        await driver.press("p", *"scans", "ctrl+f")
        await driver.wait_for_text("3 spectra", "3 flagged, 1 with no result", "id y predicted")
        assert driver.screen_text.count("No result") == 1
        await driver.press("S")
        await driver.wait_for_text("A semicolon separates several.")


@pytest.mark.parametrize(("key", "notice"), [("w", "Saved"), ("A", "Added")])
async def test_results_file_notes_name_parameters_as_flags(launch_app, key, notice):
    write_scan_file("good.csv", NEW_SPECTRA.take([0]), "A")
    shifted_spectra = Spectra.from_arrays(NEW_SPECTRA.values[:1], AXIS + 0.5)
    write_scan_file("shifted.csv", shifted_spectra, "B")
    async with launch_app(FIT) as driver:
        await driver.press("p", *"scans", "ctrl+f")
        await driver.wait_for_text("1 with no result")
        await driver.press(key, *"out.csv", "enter")
        await driver.wait_for_text(notice)
    assert "--resample" in read_csv_rows("out.csv")[1]["note"]
