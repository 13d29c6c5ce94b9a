from threading import Event
from unittest.mock import patch

from support.fit_factories import make_spectra
from wavepick.engine import load
from wavepick.engine.settings import Settings
from wavepick.engine.workflows import job_runner
from wavepick.tui.app.workers import engine_tasks


def test_stopped_fit_resumes_and_damaged_checkpoint_is_ignored(tmp_path, monkeypatch):
    monkeypatch.setattr(job_runner, "MIN_SECONDS_FOR_CHECKPOINT", -1)
    settings = Settings(y="fat", method="glm", sizes="1-2", stepwise=False, workers=1)
    predict_held_out = job_runner.predict_held_out
    autosave_path = tmp_path / "autosave" / "fit.wpk"

    def run_fit_task(stop_in_fold):
        """Return the fit, and whether the job of the full fit ran."""
        stop = Event()
        full_fit = job_runner.JobRunner._run_full_fit

        def predict_fold(*arguments):
            if stop_in_fold:
                stop.set()
                Event().wait(0.15)  # the coordinator polls the stop event
            return predict_held_out(*arguments)

        monkeypatch.setattr(job_runner, "predict_held_out", predict_fold)
        with patch.object(
            job_runner.JobRunner, "_run_full_fit", autospec=True, side_effect=full_fit
        ) as spy:
            fit = engine_tasks.fit(
                make_spectra(), settings, {}, tmp_path, autosave_path, listener=id, stop=stop
            )
        return fit, spy.called

    run_fit_task(stop_in_fold=True)
    (checkpoint_path,) = tmp_path.iterdir()
    run_fit_task(stop_in_fold=False)  # the autosave fails, as its directory is missing
    assert checkpoint_path.exists()
    autosave_path.parent.mkdir()
    resumed, has_run_full_fit = run_fit_task(stop_in_fold=False)
    assert (has_run_full_fit, checkpoint_path.exists()) == (False, False)
    assert load(autosave_path).recommendation == resumed.recommendation
    checkpoint_path.write_bytes(b"damaged")
    restarted, has_run_full_fit = run_fit_task(stop_in_fold=False)
    assert has_run_full_fit
    assert resumed.recommendation == restarted.recommendation
