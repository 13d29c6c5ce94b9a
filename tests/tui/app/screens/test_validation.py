from pathlib import Path

from support.app_driver import write_csv
from support.fit_factories import make_fit, make_spectra
from wavepick.engine import MethodIdentity


async def test_identity_is_edited_and_the_validation_report_is_saved(launch_app):
    write_csv(Path("new.csv"), make_spectra(30, seed=1))
    async with launch_app(make_fit()) as driver:
        await driver.press("I")
        await driver.set_field("title", "[b]Fat")
        await driver.set_field("unit", "%")
        await driver.press("y")
        fit_state = driver.app.state.fit_state
        assert fit_state.fit.identity == MethodIdentity("[b]Fat", units={"fat": "%"})
        assert fit_state.is_unsaved
        await driver.press("V")
        await driver.submit_text("new.csv")
        await driver.wait_for_text("Validation: [b]Fat", "PASS on 30 independent samples")
        await driver.press("o")
        await driver.set_field("max_rmsep", "0.01")
        await driver.press("y")
        await driver.wait_for_text("Not met: RMSEP")
        await driver.press("w", "enter")
        await driver.wait_for_text("Saved")
        assert "Result: FAIL" in Path("fit-fat-validation.html").read_text("utf-8")
