"""What the recorded scenarios cannot show of `Estimator`: chance, early ends and refusals."""

from functools import partial

import numpy as np
import pytest

import dfgraph as tf
from tests.api.contrib.scenarios import receiver, regression

e = tf.estimator
MODEL_FN, INPUT_FN = regression(tf)


def model(folder, rate=0.1, **options):
    return e.Estimator(MODEL_FN, folder, params={"rate": rate}, **options)


def test_a_model_that_gets_worse_stops_early_and_its_best_export_stays(tmp_path):
    diverging = model(tmp_path, 3.0, config=e.RunConfig(save_checkpoints_steps=1))
    stop = e.experimental.stop_if_no_decrease_hook(diverging, "loss", 1, None, 0, None, 1)
    best = e.BestExporter(serving_input_receiver_fn=partial(receiver, tf))
    specs = (
        e.TrainSpec(lambda: INPUT_FN({}).repeat(), 50, [stop]),
        e.EvalSpec(INPUT_FN, exporters=best, throttle_secs=0),
    )
    results, exports = e.train_and_evaluate(diverging, *specs)
    assert (results["global_step"], exports) == (2, [None])
    assert len(list(tmp_path.glob("export/best_exporter/*"))) == 1


def test_a_warm_start_from_an_export_gives_its_predictions(tmp_path):
    first = model(tmp_path / "first").train(INPUT_FN)
    folder = first.export_saved_model(tmp_path / "export", partial(receiver, tf))
    second = model(tmp_path / "second", 0.0, warm_start_from=folder).train(INPUT_FN, steps=1)
    assert list(second.predict(INPUT_FN)) == list(first.predict(INPUT_FN))
    assert second.get_variable_value("global_step") == 1


def test_the_default_graph_is_the_callers_between_predictions(tmp_path):
    graph = tf.get_default_graph()
    assert {tf.get_default_graph() for _ in model(tmp_path).predict(INPUT_FN)} == {graph}


def test_each_epoch_is_shuffled_anew_with_its_labels():
    tf.set_random_seed(1)
    words, ids = np.array(list("abcdefgh")), np.arange(8)
    batch = e.inputs.numpy_input_fn({"word": words}, ids, 16, 2, shuffle=True)()
    with tf.Session() as session:
        features, labels = session.run(batch)
    assert [each.decode() for each in features["word"]] == words[labels].tolist()
    first, second = labels.reshape(2, 8).tolist()
    assert sorted(first) == sorted(second) == ids.tolist() != first != second


@pytest.mark.parametrize(
    ("action", "error", "said"),
    [
        (lambda at: e.Estimator(lambda x: x, at), ValueError, "must take features"),
        (lambda at: e.Estimator(lambda features: 1, at).train(lambda: 1), ValueError, "Spec"),
        (lambda at: model(at, config=e.RunConfig("other")), ValueError, "model_dir differs"),
        (lambda at: model(at).train(INPUT_FN, steps=0), ValueError, "must be positive"),
        (lambda at: model(at).export_saved_model(at, None), ValueError, "trained model"),
        (lambda at: model(at, np.nan).train(INPUT_FN), RuntimeError, "NaN loss"),
        (lambda at: e.EstimatorSpec("train", loss=tf.ones([])), ValueError, "Missing train_op"),
        (lambda at: e.RunConfig(train_distribute=object()), NotImplementedError, "tf.distribute"),
        (lambda at: e.tpu.TPUEstimator(MODEL_FN), NotImplementedError, "use_tpu=False"),
        (
            lambda at: tf.contrib.cluster_resolver.TPUClusterResolver("a"),
            NotImplementedError,
            "TPU",
        ),
    ],
)
def test_refusals(action, error, said, tmp_path):
    with pytest.raises(error, match=said):
        action(tmp_path)


def test_a_cluster_is_refused_and_not_trained_as_many_lone_chiefs(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", '{"cluster": {"chief": ["a:1"], "worker": ["b:1"]}}')
    with pytest.raises(NotImplementedError, match="TF_CONFIG"):
        e.RunConfig()
