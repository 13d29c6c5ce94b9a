"""Exported C++, Python, Mathematica and JSON are executed; Maple is checked statically."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from support.export_cases import (
    ALL_COLUMNS,
    CASES,
    REJECTED_VALUES,
    SPECIAL_STRINGS,
    assert_predictions_match,
    build_fit,
    build_stack_fit,
    get_export_fit,
    get_export_inputs,
    make_kernel_predictor,
    make_network_predictor,
)
from support.resources import require_executable
from support.spike_reference import remove_spikes_slowly
from wavepick.engine.codegen import EXPORT_FORMATS, export
from wavepick.engine.errors import SettingsError
from wavepick.engine.models.fit_result import Finalist, Recommendation
from wavepick.engine.models.model import StackingPredictor

parametrize_cases = pytest.mark.parametrize(("name", "input_mode"), CASES)


def export_source(name, kind, input_mode="model"):
    return export(get_export_fit(name), None, kind, input_mode, include_data=True).decode("ascii")


def compile_python_export(source):
    module = {}
    exec(compile(source.encode(), "model.py", "exec"), module)
    return module["predict"]


@parametrize_cases
def test_python_matches_predict(name, input_mode):
    predict = compile_python_export(export_source(name, "python", input_mode))
    assert_predictions_match(
        [predict(row) for row in get_export_inputs(get_export_fit(name), input_mode)],
        get_export_fit(name),
    )


@pytest.mark.parametrize("name", REJECTED_VALUES)
def test_python_raises_for_rejected_spectra(name):
    with pytest.raises(ValueError, match=r"flat|absorbance"):
        compile_python_export(export_source(name, "python", "spectrum"))(
            [REJECTED_VALUES[name]] * 120
        )


def test_python_raises_for_wrong_input_length():
    with pytest.raises(ValueError, match="takes 4 values"):
        compile_python_export(export_source("linear", "python"))([0.5] * 120)


def test_python_needs_only_the_standard_library(tmp_path):
    (tmp_path / "model.py").write_bytes(export(get_export_fit("long_chain"), None, "python"))
    subprocess.run([sys.executable, "-S", "-E", tmp_path / "model.py"], check=True)


CPP_MAIN = """
void print_result(double (*f)(const double*), const double* x, int) {
    std::printf("%%.17g", f(x));
}
void print_result(const char* (*f)(const double*), const double* x, int) {
    for (const char* c = f(x); *c; ++c) std::printf("%%02x", static_cast<unsigned char>(*c));
}
void print_result(void (*f)(const double*, double*), const double* x, int targets) {
    std::vector<double> y(targets);
    f(x, y.data());
    for (double value : y) std::printf("%%.17g ", value);
}
int main(int, char** arguments) {
    int case_index = std::atoi(arguments[1]), targets = std::atoi(arguments[3]);
    std::vector<double> x(std::atoi(arguments[2]));
    while (std::fread(x.data(), sizeof(double), x.size(), stdin) == x.size()) {
        %s
        std::printf("\\n");
    }
}
"""
STRICT_COMPILER_FLAGS = [
    "-std=c++11",
    "-Wall",
    "-Wextra",
    "-pedantic",
    "-Werror",
    "-fno-exceptions",
]


@pytest.fixture(scope="module")
def run_cpp(tmp_path_factory):
    """Compile every case into one program, and return a function that runs a case."""
    compiler = require_executable("g++")
    directory = tmp_path_factory.mktemp("cpp")
    headers = ("algorithm", "cmath", "cstdio", "cstdlib", "vector")
    parts = [f"#include <{header}>" for header in headers]
    calls = []
    for index, (name, input_mode) in enumerate(CASES):
        parts.append(f"namespace case{index} {{\n{export_source(name, 'cpp', input_mode)}}}")
        call = f"print_result(case{index}::predict, x.data(), targets);"
        calls.append(f"if (case_index == {index}) {call}")
    (directory / "all.cpp").write_text("\n".join([*parts, CPP_MAIN % "\n".join(calls)]), "ascii")
    subprocess.run(
        [compiler, *STRICT_COMPILER_FLAGS, "all.cpp", "-o", "all.exe"], cwd=directory, check=True
    )

    def run_case(name, input_mode, rows):
        arguments = [
            CASES.index((name, input_mode)),
            rows.shape[1],
            len(get_export_fit(name).model().targets),
        ]
        command = [directory / "all.exe", *map(str, arguments)]
        return subprocess.check_output(command, input=rows.tobytes()).decode().splitlines()

    return run_case


@parametrize_cases
def test_cpp_matches_predict(run_cpp, name, input_mode):
    fit = get_export_fit(name)
    lines = run_cpp(name, input_mode, get_export_inputs(fit, input_mode))
    if fit.model().classes:
        assert_predictions_match([bytes.fromhex(line).decode() for line in lines], fit)
    else:
        assert_predictions_match([line.split() for line in lines], fit)


@pytest.mark.parametrize("name", REJECTED_VALUES)
def test_cpp_returns_nan_for_rejected_spectra(run_cpp, name):
    assert np.isnan(float(*run_cpp(name, "spectrum", np.full((1, 120), REJECTED_VALUES[name]))))


def test_cpp_despike_propagates_a_rejected_neighbour(run_cpp):
    row = np.full((1, 120), 0.5)
    row[0, 18] = -1
    assert np.isnan(float(*run_cpp("absorbance_despike", "spectrum", row)))


@pytest.mark.parametrize("name", ["long_chain", "classes", "wide_spectra"])
def test_cpp_includes_the_headers_it_needs(name):
    command = [require_executable("g++"), *STRICT_COMPILER_FLAGS, "-fsyntax-only", "-x", "c++", "-"]
    subprocess.run(command, input=export(get_export_fit(name), None, "cpp"), check=True)


def test_mathematica_matches_predict_in_mathics(tmp_path):
    interpreter = require_executable("mathics3")
    names = ["linear", "percent", "long_chain", "network", "classes", "special_strings", "small_gp"]
    script = []
    for name in names:
        rows = json.dumps(get_export_inputs(get_export_fit(name), "spectrum").tolist())
        expression = (
            "ToCharacterCode[predict[#]]" if name == "classes" else "Round[predict[#] 10^12]"
        )
        rows_literal = rows.replace("[", "{").replace("]", "}")
        script += [
            export_source(name, "mathematica", "spectrum"),
            f"Print[{expression}& /@ {rows_literal}];",
        ]
    (tmp_path / "all.wl").write_text("\n".join(script), "ascii")
    output = subprocess.check_output([interpreter, "-q", "-f", tmp_path / "all.wl"], text=True)
    for name, line in zip(names, output.splitlines(), strict=True):
        results = json.loads(line.replace("{", "[").replace("}", "]"))
        if name == "classes":
            assert_predictions_match(
                ["".join(map(chr, codes)) for codes in results], get_export_fit(name)
            )
        else:
            assert_predictions_match(np.array(results) / 1e12, get_export_fit(name))


def strip_comments_and_strings(source, comment_pattern):
    return re.sub(rf'"(?:[^"\\\n]|\\.)*"|{comment_pattern}', "", source)


@parametrize_cases
@pytest.mark.parametrize(
    ("kind", "comment_pattern", "locals_pattern", "builtin_names"),
    [
        (
            "maple",
            r"#.*",
            r"local (.*);",
            "proc end local if then and return error reason Digits evalf convert list nops seq add "
            "abs exp log10 sqrt tanh max op ListTools Search for from to do Array",
        ),
        (
            "mathematica",
            r"\(\*[^*\n]*\*\)",
            r"Module\[\{(.*)\}",
            "ClearAll refused measured_List Catch Module Message Throw Failed N If Length Table "
            "Total Abs Exp Log10 Sqrt Tanh Position Max Do",
        ),
    ],
)
def test_brackets_balance_and_every_name_is_local(
    name, input_mode, kind, comment_pattern, locals_pattern, builtin_names
):
    source = strip_comments_and_strings(export_source(name, kind, input_mode), comment_pattern)
    known_names = {
        "predict",
        "measured",
        *builtin_names.split(),
        *re.search(locals_pattern, source)[1].split(", "),
    }
    assert set(re.findall(r"\b[A-Za-z]\w*", source)) <= known_names
    brackets = re.sub(r"[^][(){}]", "", source)
    while (reduced_brackets := re.sub(r"\(\)|\[]|\{}", "", brackets)) != brackets:
        brackets = reduced_brackets
    assert not brackets


def test_maple_indices_are_one_based():
    source = export_source("linear", "maple", "spectrum")
    assert "5, 12, 13, 25" in source
    assert "add(coefficients[k + 1] * x[used_columns[k + 1] + 1], k = 0 .. 3)" in source


def evaluate_json_export(document, row):
    """Return the prediction for `row` from the JSON `document` alone, as docs/export.md says."""
    value_by_label = dict(zip(document["wavelengths"], row, strict=True))
    x = np.array([value_by_label.get(label, 1.0) for label in document["band"]])
    y = evaluate_model(document, x)
    if not (classes := document["classes"]):
        return y
    accepted_names = []
    for index in [y.argmax()] if classes["is_exclusive"] else range(len(y)):
        low = classes["low"][index]
        high = classes["high"][index]
        is_accepted = (low is None or low <= y[index]) and (high is None or y[index] <= high)
        if (model := classes["acceptance_model"]) and model["predictor"]["class_models"][index]:
            is_accepted &= evaluate_model(model, x)[index] >= 0.5
        if is_accepted:
            accepted_names.append(classes["names"][index])
    return " or ".join(accepted_names) or "none of these classes"


def evaluate_class_model(model, x):
    centred = x - model["centre"]
    scores = centred @ model["loadings"]
    q = np.sum((centred - model["loadings"] @ scores) ** 2)
    t2 = np.sum(scores**2 / model["variances"])
    return 1 / (1 + model["t2_weight"] * t2 + model["q_weight"] * q)


def evaluate_model(document, x):
    if document["predictor"]["type"] == "blend":
        weights = document["predictor"]["weights"]
        members = document["predictor"]["members"]
        return np.array(weights) @ [
            evaluate_model(member, x)[
                [member["targets"].index(target) for target in document["targets"]]
            ]
            for member in members
        ]
    for step in document["steps"]:
        x = evaluate_step(step["type"], {key: np.array(value) for key, value in step.items()}, x)
    x = x[document["inputs"]]
    predictor = {key: np.array(value) for key, value in document["predictor"].items()}
    if predictor["type"] == "linear":
        y = predictor["intercept"] + x @ predictor["coefficients"]
    elif predictor["type"] == "simca":
        models = predictor["class_models"]
        y = np.array([evaluate_class_model(model, x) if model else 0 for model in models])
    elif predictor["type"] == "kernel":
        squared_distances = ((x - predictor["support"]) ** 2).sum(axis=1)
        y = (
            predictor["intercept"]
            + np.exp(-predictor["gamma"] * squared_distances) @ predictor["weights"]
        )
    elif predictor["type"] == "gaussian_process":
        y = np.array([evaluate_gaussian_process(predictor, x)])
    else:
        scores = (x - predictor["centre"]) @ predictor["projection"]
        hidden = np.tanh(scores @ predictor["hidden_weights"] + predictor["hidden_bias"])
        y = (
            predictor["intercept"]
            + scores @ predictor["direct_weights"]
            + hidden @ predictor["output_weights"]
        )
    return y


def evaluate_gaussian_process(predictor, x):
    ranges = zip(predictor["bin_starts"], predictor["bin_lengths"], strict=True)
    bins = np.array([x[start:][:length].sum() for start, length in ranges])
    scores = (bins - predictor["centre"]) @ predictor["projection"]
    distances = np.sqrt(5) * np.linalg.norm(scores - predictor["support"], axis=1)
    kernel = (1 + distances + distances**2 / 3) * np.exp(-distances)
    value = predictor["intercept"] + bins @ predictor["coefficients"]
    value += kernel @ predictor["support_weights"]
    if predictor["is_square_root"]:
        value = max(value, 0) ** 2
    return predictor["output_offset"] + predictor["output_scale"] * value


def evaluate_als(step, x):
    differences = np.diff(np.eye(len(x)), 2, axis=0) * np.sqrt(step["smoothness"])
    weights = np.ones(len(x))
    for _ in range(step["iteration_count"]):
        # The normal equations would lose more digits than the comparison allows.
        design = np.vstack([differences, np.diag(np.sqrt(weights))])
        target = np.append(np.zeros(len(differences)), np.sqrt(weights) * x)
        baseline = np.linalg.lstsq(design, target)[0]
        weights = np.where(x > baseline, step["asymmetry"], 1 - step["asymmetry"])
    return x - baseline


def evaluate_despike(step, x):
    return remove_spikes_slowly(x, step["max_width"], step["threshold"])


def evaluate_step(kind, step, x):
    match kind:
        case "absorbance":
            return np.log10(step["full_scale"] / x)
        case "snv":
            return (x - x.mean()) / x.std(ddof=1)
        case "msc":
            slope = x @ step["shape"] / (step["shape"] @ step["shape"])
            return (x - x.mean()) / slope + step["level"]
        case "detrend":
            return x - step["basis"] @ x @ step["basis"]
        case "emsc":
            detrended = evaluate_step("detrend", step, x)
            reference = step["detrended_reference"]
            slope = detrended @ reference / (reference @ reference)
            return detrended / slope + step["reference_trend"]
        case "area":
            return x / (np.abs(x[step["start"] :][: len(step["weights"])]) @ step["weights"])
        case "als" | "despike":
            evaluate_segment = evaluate_als if kind == "als" else evaluate_despike
            bounds = pairwise(step["boundaries"])
            return np.concatenate([evaluate_segment(step, x[start:stop]) for start, stop in bounds])
        case "autoscale":
            return (x - step["centre"]) / step["scale"]
        case "pds":
            return evaluate_step("windows", step["windows"].item(), x) + step["offsets"]
    windows = zip(step["starts"], step["lengths"], step["offsets"], strict=True)
    return np.array(
        [
            x[start:][:length] @ step["weights"][offset:][:length]
            for start, length, offset in windows
        ]
    )


@parametrize_cases
def test_json_matches_predict(name, input_mode):
    document = json.loads(export_source(name, "json", input_mode))
    assert_predictions_match(
        [
            evaluate_json_export(document, row)
            for row in get_export_inputs(get_export_fit(name), input_mode)
        ],
        get_export_fit(name),
    )
    assert document["data"] == get_export_fit(name).data.name


@pytest.mark.parametrize("kind", [name for name, kind in EXPORT_FORMATS.items() if kind.is_text])
def test_coefficients_read_back_exactly(kind):
    source = export_source("linear", kind)
    literals = set(map(float, re.findall(r"-?\d+\.\d+", source)))
    assert literals >= set(get_export_fit("linear").model().predictor.coefficients.flat)


def test_stack_kernel_members_share_support_table():
    model = build_fit("snv", slice(None), predictor=make_kernel_predictor, width=400).model()
    fit = build_fit(inputs=slice(None), width=400)
    stack = StackingPredictor((model, model), np.full(2, 0.5), model.targets, fit.model().inputs)
    fit = replace(fit, models=(replace(fit.model(), predictor=stack),))
    source = export(fit, None, "python", include_data=True).decode()
    assert "kernel_weights_2" in source
    assert "kernel_support_2" not in source
    assert_predictions_match(
        list(map(compile_python_export(source), get_export_inputs(fit, "model"))), fit
    )


def test_header_maps_indices_to_wavelengths():
    assert "x[5]: 910\n" in export_source("linear", "cpp", "spectrum")
    assert "x(6): 910\r\n" in export_source("linear", "vba", "spectrum")
    assert "x[3]: 950\n" in export_source("linear", "python")
    assert "x[35] to x[101]: 1000 to 1132" in export_source("snv", "python")


@pytest.mark.parametrize("kind", ["cpp", "vba", "python", "maple", "mathematica"])
def test_users_text_stays_inside_comments(kind):
    lines = export_source("special_strings", kind).splitlines()
    comment_marker = lines[0].split()[0]
    matching_lines = [line for line in lines if "import os" in line or "Eiwei" in line]
    assert matching_lines
    for line in matching_lines:
        assert re.match(rf"[^A-Z]*(Val\S*)? *{re.escape(comment_marker)} ", line)
        assert not line.endswith(("\\", "_"))
    assert all(text not in "\n".join(lines) for text in SPECIAL_STRINGS[1:4])


def test_vba_stays_within_the_limits_of_its_editor():
    pipelines = ["snv", "msc", "sg:11:2:1", "snv+sg:11:2:1", "snv+detrend", "none", "sg:11:2:1+msc"]
    members = (
        build_fit(
            pipelines[index % 7],
            ALL_COLUMNS,
            predictor=(make_network_predictor, make_kernel_predictor)[index % 2],
        )
        for index in range(50)
    )
    largest_stack = export(build_stack_fit(*members), None, "vba", include_data=True).decode()
    for source in (
        largest_stack,
        *(export_source(name, "vba") for name in ("wide_spectra", "kernel", "classes")),
    ):
        lines = source.split("\r\n")
        assert max(map(len, lines)) <= 1023
        assert not any(line.endswith("_") for line in lines)
        # Text takes two bytes a character in a procedure's 64 KB.
        procedures = re.findall(r"(?ms)^\w+ (?:Sub|Function) .*?^End ", source)
        assert max(map(len, procedures)) < 16_000


def test_vba_has_no_integer_arithmetic_on_two_literals():
    member = build_fit(
        inputs=ALL_COLUMNS, targets=("water", SPECIAL_STRINGS[0], "fat"), width=16_400, columns=None
    )
    fit = build_fit(inputs=ALL_COLUMNS, width=16_400, columns=None)
    stack = StackingPredictor((member.model(),), np.ones(1), ("fat",), fit.model().inputs)
    fit = replace(fit, models=(replace(fit.model(), predictor=stack),))
    source = export(fit, None, "vba").decode()
    assert "coefficients(32800 + k)" in source
    assert not re.search(r"\(\d+ [-+*] \d", source)


def test_vba_names_the_step_that_is_too_large():
    fit = build_fit("resample:1.2345", slice(None), width=7000)
    with pytest.raises(SettingsError, match=r"VBA module cannot hold the step resample:1\.2345"):
        export(fit, None, "vba")


@pytest.mark.parametrize("kind", ["vba", "xlsx"])
def test_size_error_names_a_finalist_that_can_be_exported(kind, monkeypatch):
    monkeypatch.setattr("wavepick.engine.codegen.vba._MAX_NUMBERS", 50)
    monkeypatch.setattr("wavepick.engine.codegen.formulas.MAX_CELLS", 50)
    fit = get_export_fit("small_gp")
    small_model = build_fit().model()
    finalists = (Finalist("most_accurate", 1, 1.0), Finalist("pls", 2, 2.0))
    finalists += (Finalist("few_wavelengths", 3, 3.0),)
    fit = replace(
        fit,
        models=(fit.model(), fit.model(), small_model),
        recommendation=Recommendation(1, "", finalists=finalists),
    )
    with pytest.raises(SettingsError, match=f"GLM4 can be exported as {kind}: give rank=3"):
        export(fit, None, kind)


def test_gaussian_process_has_one_projection_row_for_each_bin():
    for member in json.loads(export_source("real_GP", "json"))["predictor"]["members"]:
        assert sum(member["predictor"]["bin_lengths"]) == 300
        assert len(member["predictor"]["projection"]) < 170


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((2, "cpp"), "no model 2"), ((1, "c"), "cpp, vba"), ((1, "cpp", "all"), "model, spectrum")],
)
def test_invalid_argument_raises_settings_error(arguments, message):
    with pytest.raises(SettingsError, match=message):
        export(get_export_fit("linear"), *arguments)
