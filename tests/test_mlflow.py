"""The flavor, against a real tracking store and registry in SQLite."""

import datetime as dt
import doctest
import json
import os
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from deltalake import write_deltalake
from numpydoc.validate import validate
from sklearn.metrics import accuracy_score, roc_auc_score

import disttree
from disttree import DecisionTreeClassifier, DecisionTreeRegressor, DisttreeError
from disttree._native.cache_folders import writable_folder
from tests import ROOT
from tests.helpers.command import output, refusal, run

mlflow = pytest.importorskip("mlflow")

N_ROWS = 600


def _frame():
    """Every column matters to `amount`, and all but `month` have nulls."""
    random = np.random.default_rng(0)
    draws = random.integers(0, 4, (10, N_ROWS))
    moments = pd.Timestamp("2024-03-01") + pd.to_timedelta(draws[:2].ravel(), "h")
    frame = pd.DataFrame(
        {
            "naive": moments[:N_ROWS],
            "zoned": moments[N_ROWS:].tz_localize("Asia/Tokyo"),
            "day": [dt.date(2024, 1, 1 + each) for each in draws[2]],
            "text": np.array(list("abcd"))[draws[3]],
            "category": pd.Categorical(np.array(list("wxyz"))[draws[4]]),
            "count": pd.array(draws[5], "Int64"),
            "whole": draws[6].astype(float),
            "small": (draws[7] / 10).astype(np.float32),
            "flag": pd.array(draws[8] > 1, "boolean"),
            "price": [Decimal(int(each)) / 4 for each in draws[9]],
        }
    )
    frame = frame.mask(random.random(frame.shape) < 0.05).assign(month=np.arange(N_ROWS) % 4 + 1)
    return frame.assign(amount=draws.sum(axis=0) + 0.5, label=np.where(draws.sum(axis=0) > 15, "yes", "no"))


FRAME = _frame()
X = FRAME.drop(columns=["amount", "label"])
SIMPLE = FRAME[["text", "whole", "month", "label"]]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder, before = tmp_path_factory.mktemp("mlflow"), os.environ.get("MLFLOW_TRACKING_URI")
    mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
    experiment = mlflow.create_experiment("trees", artifact_location=str(folder / "artifacts"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_EXPERIMENT_ID", experiment)
        yield mlflow.MlflowClient()
    mlflow.set_tracking_uri(before)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def regressor():
    fitted = DecisionTreeRegressor().fit(X, FRAME["amount"])
    assert (fitted.feature_importances_ > 0).all()
    return fitted


@pytest.fixture(scope="module")
def served(regressor, tmp_path_factory):
    disttree.mlflow.save_model(regressor, folder := tmp_path_factory.mktemp("saved"))
    return mlflow.pyfunc.load_model(str(folder))


@pytest.fixture(scope="module")
def classifier():
    return DecisionTreeClassifier(max_depth=4).fit(SIMPLE, "label")


def pyfunc_of(model, **options):
    disttree.mlflow.save_model(model, "saved", pip_requirements=[], **options)
    return mlflow.pyfunc.load_model("saved", suppress_warnings=True)


def test_a_run_has_the_parameters_metrics_lineage_and_report(store):
    for mode in ("error", "append"):
        write_deltalake("table", pa.table(SIMPLE), mode=mode)
    model = disttree.HistGradientBoostingClassifier(max_iter=3).fit(
        disttree.Delta("table", where="month < 4"), "label"
    )
    model.metadata_["cost (€)"] = 5
    held = SIMPLE[SIMPLE["month"] == 4]
    info = disttree.mlflow.log_model(model, evaluation=model.evaluate(held), metrics={"own": 2, "none": None})
    logged, found = store.get_logged_model(info.model_id), store.get_run(info.run_id)
    assert (mlflow.active_run(), found.info.status, logged.status) == (None, "FINISHED", "READY")
    assert found.data.params == logged.params
    assert logged.params["max_iter"] == "3"
    assert logged.params.items() <= {name: str(each) for name, each in model.get_params().items()}.items()
    metrics = found.data.metrics
    assert metrics["accuracy"] == pytest.approx(accuracy_score(held["label"], model.predict(held)))
    assert metrics["auc"] == pytest.approx(roc_auc_score(held["label"], model.predict_proba(held)[:, 1]))
    assert (metrics["own"], metrics["training_rows"], metrics["evaluated_rows"]) == (2, 900, 150)
    curve = [each.value for each in store.get_metric_history(info.run_id, "train_loss")]
    assert curve == model.model_.history["train_loss"]
    assert "auc" in {each.key for each in logged.metrics}
    tags = {
        "fingerprint": model.fingerprint_,
        "source.version": "1",
        "source.where": "month < 4",
        "cost ___": "5",
    }
    for own in (found.data.tags, logged.tags):
        assert {name: own[f"disttree.{name}"] for name in tags} == tags
    source = mlflow.data.get_source(found.inputs.dataset_inputs[0])
    assert (Path(source.path).name, source.delta_table_version) == ("table", 1)
    folder = Path(mlflow.artifacts.download_artifacts(info.model_uri, dst_path="copy"))
    assert (folder / "report.html").read_text() == model.to_html(evaluation=model.evaluate(held))
    assert {path.suffix for path in folder.rglob("*")} == {"", ".json", ".html", ".txt", ".yaml", ".whl"}
    assert disttree.mlflow.load_model(f"runs:/{info.run_id}/model").fingerprint_ == model.fingerprint_


def test_two_models_of_one_run_keep_their_own_parameters(store):
    with mlflow.start_run() as active:
        infos = [
            disttree.mlflow.log_model(
                DecisionTreeClassifier(max_depth=depth).fit(SIMPLE, "label"),
                f"depth {depth}",
                pip_requirements=[],
            )
            for depth in (1, 2)
        ]
        assert mlflow.active_run().info.run_id == active.info.run_id
    assert [store.get_logged_model(each.model_id).params["max_depth"] for each in infos] == ["1", "2"]
    assert store.get_run(active.info.run_id).data.params["max_depth"] == "1"


def test_a_model_whose_records_are_refused_is_marked_as_failed(store, classifier):
    with pytest.raises(mlflow.MlflowException, match="Names may only contain"):
        disttree.mlflow.log_model(classifier, "refused", metrics={"cost (€)": 5})
    found = store.search_logged_models([os.environ["MLFLOW_EXPERIMENT_ID"]], "name = 'refused'")
    assert ([each.status for each in found], mlflow.last_active_run().info.status) == (["FAILED"], "FAILED")


def test_a_fresh_process_predicts_with_the_wheel_that_the_requirements_name(store, regressor):
    info = disttree.mlflow.log_model(
        regressor, registered_model_name="amount", extra_pip_requirements=["duckdb"]
    )
    folder = Path(mlflow.artifacts.download_artifacts(info.model_uri, dst_path="copy"))
    lines = (folder / "requirements.txt").read_text().splitlines()
    (wheel,) = [line for line in lines if "disttree" in line]
    assert {f"pyarrow=={pa.__version__}", f"mlflow-skinny=={mlflow.__version__}", "duckdb"} <= set(lines)
    assert wheel in (folder / "conda.yaml").read_text()
    site = Path("site").resolve()
    install = ["install", wheel, "--target", site, "--quiet", "--no-index", "--no-deps", "--no-compile"]
    subprocess.run([sys.executable, "-m", "pip", *install], cwd=folder, check=True)
    assert (site / "disttree/export/report/page/report.html").exists()
    X.to_parquet("rows.parquet")
    script = """if True:
        import json, sys, mlflow, pandas
        answers = mlflow.pyfunc.load_model("models:/amount/1").predict(pandas.read_parquet("rows.parquet"))
        print(json.dumps([sys.modules["disttree"].__file__, answers.tolist()]))
    """
    Path("kernels").mkdir()
    Path("kernels/disttree").symlink_to(writable_folder())  # so that it compiles nothing
    variables = os.environ | {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": "kernels"}
    done = subprocess.run([sys.executable, "-c", script], env=variables, check=True, stdout=subprocess.PIPE)
    assert json.loads(done.stdout) == [str(site / "disttree/__init__.py"), regressor.predict(X).tolist()]


FORMS = {
    "as trained": lambda frame: frame,
    "reversed, with more columns": lambda frame: frame.assign(more=1).iloc[::-1, ::-1],
    "Arrow's dtypes": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "no nulls": lambda frame: frame.dropna().astype({"whole": int, "count": float, "flag": bool}),
    "only nulls": lambda frame: frame[:3].assign(**dict.fromkeys(frame.columns)),
    "a hive column": lambda frame: frame.astype({"month": "category", "text": "category"}),
    "no rows": lambda frame: frame[:0],
}


@pytest.mark.parametrize("form", FORMS)
def test_the_signature_takes_the_data_as_it_lies(served, regressor, form):
    frame = FORMS[form](X)
    assert served.predict(frame).tolist() == regressor.predict(frame).tolist()


def test_the_signature_names_the_columns_and_the_model_checks_them(served):
    assert served.metadata.get_input_schema().required_input_names() == list(X.columns)
    assert served.metadata.get_output_schema().to_dict() == [
        {"type": "double", "name": "prediction", "required": True}
    ]
    with pytest.raises(mlflow.MlflowException, match=r"missing inputs \['text'\]"):
        served.predict(X.drop(columns="text"))
    with pytest.raises(DisttreeError, match="'whole'"):
        served.predict(X.assign(whole="three"))


@pytest.mark.parametrize("layout", ["records", "split"])
def test_the_scoring_server_reads_json_with_nulls_and_times(served, regressor, layout):
    from mlflow.pyfunc.scoring_server import invocations

    rows = X[:100].astype({"price": float}).to_json(orient=layout, date_format="iso", double_precision=15)
    body = f'{{"dataframe_{layout}": {rows}}}'
    reply = invocations(body, "application/json", served, served.metadata.get_input_schema())
    assert json.loads(reply.response)["predictions"] == regressor.predict(X[:100]).tolist()


def test_a_typed_signature(regressor):
    model = pyfunc_of(regressor, signature="typed")
    described = {each["name"]: each["type"] for each in model.metadata.get_input_schema().to_dict()}
    assert [described[name] for name in ("text", "count", "whole", "naive", "zoned")] == [
        *("string", "long", "double", "datetime", "any")
    ]
    assert model.metadata.get_input_schema().required_input_names()[-1] == "month"
    plain = X.astype({"category": object, "count": float, "flag": object})
    assert model.predict(plain).tolist() == regressor.predict(X).tolist()


def test_probabilities_by_default_and_classes_on_request(classifier):
    model = pyfunc_of(classifier, output="probabilities", input_example=SIMPLE[:2])
    found = model.predict(SIMPLE[5:])
    assert (
        list(found)
        == model.metadata.get_output_schema().input_names()
        == ["probability_no", "probability_yes"]
    )
    assert found.index.equals(SIMPLE.index[5:])
    assert found.to_numpy().tolist() == classifier.predict_proba(SIMPLE[5:]).tolist()
    assert model.predict(SIMPLE, {"output": "prediction"}).tolist() == classifier.predict(SIMPLE).tolist()
    assert (len(model.input_example), model.get_raw_model().fingerprint_) == (2, classifier.fingerprint_)
    with pytest.raises(DisttreeError, match="`output` is 'leaf'"):
        model.predict(SIMPLE, {"output": "leaf"})


NUMBERS = X[["whole", "small", "month"]].to_numpy(float)


@pytest.mark.parametrize(
    ("rows", "features", "signature"),
    [
        (NUMBERS, [0, 2], None),
        (NUMBERS, [0, 2], "typed"),
        (pd.DataFrame(NUMBERS), None, None),
        (pd.DataFrame(NUMBERS), [0, 2], None),
        (pd.DataFrame(NUMBERS, columns=[7, "small", 1]), None, None),
    ],
)
def test_columns_without_names(rows, features, signature):
    model = DecisionTreeRegressor(features=features).fit(rows, FRAME["amount"])
    assert pyfunc_of(model, signature=signature).predict(rows).tolist() == model.predict(rows).tolist()


def test_the_scoring_server_reads_columns_that_are_labelled_by_number():
    from mlflow.pyfunc.scoring_server import invocations

    rows = pd.DataFrame(NUMBERS, columns=[7, 3, 1])
    model = DecisionTreeRegressor().fit(rows, FRAME["amount"])
    loaded, cells = pyfunc_of(model), rows.astype(object).where(rows.notna(), None)
    for layout in ("records", "list"):
        reply = invocations(json.dumps({"inputs": cells.to_dict(layout)}), "application/json", loaded, None)
        assert json.loads(reply.response)["predictions"] == model.predict(rows).tolist()


def test_an_array_with_a_column_too_many_is_refused():
    model = pyfunc_of(DecisionTreeRegressor(max_depth=2).fit(NUMBERS, FRAME["amount"]))
    with pytest.raises(DisttreeError, match="X has 4 features"):
        model.predict(np.column_stack([np.arange(N_ROWS), NUMBERS]))


def test_nested_columns_and_an_offset():
    numbers = X[["whole", "small"]].fillna(0).astype(float)
    frame = pd.DataFrame({"home": numbers.to_dict("records"), "vector": numbers.to_numpy().tolist()})
    frame = frame.assign(start=X["month"] / 2, amount=FRAME["amount"])
    model = disttree.GradientBoostingRegressor(n_estimators=2).fit(frame, "amount", offset="start")
    loaded = pyfunc_of(model)
    assert loaded.metadata.get_input_schema().input_names() == ["home", "vector", "start"]
    assert loaded.predict(frame).tolist() == model.predict(frame).tolist()


def test_a_folder_of_version_1_still_loads():
    folder = ROOT / "tests/saved/mlflow-v1"
    rows = pd.DataFrame({"age": [25, 60]})
    assert mlflow.pyfunc.load_model(str(folder), suppress_warnings=True).predict(rows).tolist() == [
        "no",
        "yes",
    ]
    assert disttree.mlflow.load_model(folder).predict(rows).tolist() == ["no", "yes"]


def test_what_cannot_be_loaded(classifier):
    shutil.copytree(ROOT / "tests/saved/mlflow-v1", "old")
    described = Path("old/MLmodel").read_text()
    classifier.save("old/model.json")
    for text, words in [
        (described, "not the model that was saved"),
        (described.replace("format_version: 1", "format_version: 2"), "Upgrade disttree"),
        (described.replace("  disttree:", "  other:"), "no disttree flavor"),
    ]:
        Path("old/MLmodel").write_text(text)
        with pytest.raises(DisttreeError, match=words):
            disttree.mlflow.load_model("old")
    with pytest.raises(DisttreeError, match="no MLflow model"):
        disttree.mlflow.load_model("old/model.json")


def test_what_cannot_be_saved_leaves_nothing(classifier, regressor):
    for model, options, words in [
        (DecisionTreeClassifier(), {}, "not fitted"),
        ("model.json", {}, "disttree.load"),
        (regressor, {"output": "probabilities"}, "`output`"),
        (classifier, {"signature": True}, "`signature`"),
        (classifier, {"evaluation": {"auc": 1}}, "as `metrics`"),
        (regressor, {"evaluation": classifier.evaluate(SIMPLE)}, "Call `evaluate` on this model"),
        (classifier, {"pip_requirements": [], "extra_pip_requirements": []}, "not both"),
        (classifier, {"pip_requirements": "absent.txt"}, "absent.txt"),
    ]:
        with pytest.raises(DisttreeError, match=words):
            disttree.mlflow.save_model(model, "saved", **options)
    assert list(Path().iterdir()) == []
    Path("mine.txt").touch()
    with pytest.raises(DisttreeError, match="no empty folder"):
        disttree.mlflow.save_model(classifier, ".")


@pytest.fixture
def job():
    SIMPLE.to_parquet("rows.parquet")
    return "rows.parquet", "--target", "label", "--out", "model.json"


def test_train_logs_registers_and_saves(store, job):
    flags = (
        "--validate-where",
        "month = 4",
        "--tag",
        "team=a",
        "--mlflow-register",
        "label",
        "--mlflow-out",
        "folder",
    )
    facts = json.loads(output("train", *job, *flags, "--json"))
    found = store.get_run(facts["mlflow"]["run_id"])
    assert (found.info.status, found.data.tags["disttree.team"]) == ("FINISHED", "a")
    assert found.data.metrics["accuracy"] == pytest.approx(facts["validation"]["score"])
    assert (facts["rows"], found.data.metrics["evaluated_rows"]) == (450, 150)
    for uri in (facts["mlflow"]["model_uri"], f"models:/label/{facts['mlflow']['version']}", "folder"):
        assert disttree.mlflow.load_model(uri).fingerprint_ == facts["fingerprint"]
    assert "no empty folder" in refusal("train", *job, "--mlflow-out", "folder")


def test_tune_logs_the_best_candidate(store, job):
    flags = ("--grid", "max_depth=1,3", "--cv", "month", "--scoring", "auc", "--report", "report.json")
    printed = output("tune", *job, *flags, "--mlflow")
    facts = json.loads(Path("report.json").read_text())
    found = store.get_run(facts["mlflow"]["run_id"]).data
    assert f"Logged it to MLflow as {facts['mlflow']['model_uri']}" in printed
    assert found.params["max_depth"] == str(facts["best_parameters"]["max_depth"])
    assert found.metrics["cv_auc"] == facts["candidates"][0]["scores"]["auc"]["mean"]


def test_a_job_that_fails_is_a_failed_run(store, job):
    refusal("train", *job, "--where", "month > 9", "--mlflow")
    assert (mlflow.active_run(), mlflow.last_active_run().info.status) == (None, "FAILED")


def test_a_store_that_refuses_stops_the_job_before_it_trains(store, job, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "999")
    outcome = run("train", *job, "--mlflow")
    assert (outcome.code, outcome.out, Path("model.json").exists()) == (1, "", False)
    assert outcome.err.splitlines()[-1].startswith("error: Cannot start an MLflow run")


def test_the_command_names_the_extra(job, monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow", None)
    assert "disttree[mlflow]" in refusal("train", *job, "--mlflow")


@pytest.mark.parametrize("name", ["log_model", "save_model", "load_model"])
def test_the_docstrings_are_whole_and_their_examples_run(store, name):
    (example,) = doctest.DocTestFinder().find(getattr(disttree.mlflow, name), globs={})
    assert {code for code, _ in validate(f"disttree.mlflow.{name}")["errors"]} <= {"ES01", "SA01"}
    assert doctest.DocTestRunner().run(example).failed == 0 < len(example.examples)
