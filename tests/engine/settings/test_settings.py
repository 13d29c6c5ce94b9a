import pytest

from wavepick.engine import Settings
from wavepick.engine.errors import FileError, Parameter, SettingsError

CUSTOM_SETTINGS = Settings(
    y=("fat", "Protein, %"),
    x_to=1000.5,
    sizes="1-4,6",
    filters="all",
    stepwise=False,
    components=3,
    x_exclude=("900-910",),
    specific="C:\\temp\\new.txt",
    validation="random-worst",
)


@pytest.mark.parametrize("settings", [Settings(), CUSTOM_SETTINGS])
def test_settings_round_trip_through_toml(settings, tmp_path):
    settings.save(tmp_path / "my.toml")
    assert Settings.read(tmp_path / "my.toml") == settings
    assert Settings.read(tmp_path / "my.toml", keep=7) == settings.replace(keep=7)
    with pytest.raises(FileError, match=r"already exists.*replace=True"):
        settings.save(tmp_path / "my.toml")


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_read_normalises_encoding_keys_and_choices(line_ending, encoding, tmp_path):
    lines = ["# Größe des Modells", "[search]", "Min-T\xa0= 2.5", 'SIZES = "1 \u2013 3"']
    lines += ['validation = "K-Fold"', "components = false", 'sort = "avg-err"', 'spacing = "Auto"']
    (tmp_path / "my.toml").write_bytes(line_ending.join(lines).encode(encoding))
    settings = Settings.read(tmp_path / "my.toml")
    assert settings.searched_sizes == (1, 2, 3)
    assert settings.replace(sizes="1-8") == Settings(min_t=2.5, validation="kfold", sort="avg_err")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('specific = "C:\\temp\\new.txt"', "single quotes"),
        ('specific = "C:\\models\\x"', "line 1.*single quotes"),
        ("keep = 5\nrefit = False", "line 2.*refit = False.*refit = false"),
        ("spacing = true", "`spacing` cannot be True: it takes a value"),
        ("kep = 5", "Did you mean 'keep'"),
        ("keep = 5\n[more]\nkeep = 6", "given twice"),
        ("t_enter = 1.5", "t_remove=2.0: it must be below `t_enter`"),
        ('sizes = "0-9"', "sizes from 1 to 8"),
        ('filters = "100,50"', "8 percentages"),
        ("nested = 2", "3 folds or more"),
    ],
)
def test_read_error_names_file_location_and_fix(text, message, tmp_path):
    (tmp_path / "my.toml").write_text(text, encoding="utf-8")
    with pytest.raises(SettingsError, match=f"^my.toml: .*{message}"):
        Settings.read(tmp_path / "my.toml")


def test_error_carries_parameter_value_and_details():
    with pytest.raises(SettingsError) as error_info:
        Settings(y_min=5, y_max=3)
    error = error_info.value
    assert (error.parameter, error.value) == ("y_max", 3)
    assert error.details == "it must be above `y_min`, which is 5."
    assert Parameter("y_min") in error.details.parts


def test_error_for_none_names_the_parameter():
    with pytest.raises(SettingsError, match="`keep` cannot be None"):
        Settings(keep=None)


def test_descriptions_name_no_flag():
    assert not any("--" in field.description for field in Settings.model_fields.values())


def test_to_cli_args_omits_defaults():
    settings = Settings(y="fat", x_to=1800, refit=False, preprocess=("none", "snv"))
    assert " ".join(settings.to_cli_args()) == (
        "--y fat --x-to 1800 --preprocess none --preprocess snv --no-refit"
    )
