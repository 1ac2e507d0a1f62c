"""Fill every TensorBoard dashboard.

python examples/dashboards.py runs/dashboards
dfg view runs/dashboards
"""

import argparse

import numpy as np

import dfgraph as tf

STEPS = 60
random = np.random.default_rng(0)


def train(writer: tf.SummaryWriter, rate: float) -> None:
    """Fit a classifier, logging its graph, a profile, scalars, histograms and PR curves."""
    points = random.normal(size=(2000, 64)).astype(np.float32)
    labels = (points[:, :8].sum(1, keepdims=True) + random.normal(size=(2000, 1)) > 0).astype("f")
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, 64], name="x")
        y = tf.placeholder(tf.float32, [None, 1], name="y")
        with tf.name_scope("model"):
            weights = tf.Variable(tf.random_normal([64, 1], stddev=0.2, seed=1), name="weights")
            score = tf.sigmoid(tf.matmul(x, weights))
        with tf.name_scope("error"):
            loss = tf.reduce_mean(tf.square(score - y))
        with tf.name_scope("update"):
            slope = tf.matmul(x, score - y, transpose_a=True) / len(points)
            update = tf.assign_sub(weights, rate * slope)
        tf.summary.scalar("loss", loss)
        tf.summary.histogram("weights", weights)
        fetches, feeds = [tf.summary.merge_all(), score, update], {x: points, y: labels}
        initialize = tf.global_variables_initializer()

    writer.add_graph(graph)
    with tf.Session(graph=graph) as session:
        session.run(initialize)
        for step in range(STEPS):
            summary, scores, _ = session.run(fetches, feeds)
            writer.add_summary(summary, step)
            accuracy = np.mean((scores > 0.5) == labels)
            writer.add_scalar("accuracy/mean", accuracy, step)
            writer.add_scalar("accuracy/low", accuracy - 0.03, step)
            writer.add_scalar("accuracy/high", accuracy + 0.03, step)
            if step % 20 == 0:
                writer.add_pr_curve("positive", labels, scores, step)
        profile = tf.RunMetadata()
        session.run(fetches, feeds, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), profile)
    writer.add_run_metadata(profile, "last step", STEPS)
    writer.add_hparams({"rate": rate, "optimizer": "sgd"}, {"final accuracy": accuracy})
    writer.add_custom_scalars_marginchart(
        ["accuracy/mean", "accuracy/low", "accuracy/high"], "Quality", "Accuracy"
    )


def log_media(writer: tf.SummaryWriter) -> None:
    """Log images, a video, sound, text, a mesh and an embedding."""
    down, across = np.mgrid[0:1:64j, 0:1:64j]
    waves = [[np.sin(9 * across + t) / 2 + 0.5, down, 1 - across] for t in np.arange(12) / 2]
    writer.add_image("pictures/one", waves[0])
    writer.add_images("pictures/batch", waves)
    writer.add_image_with_boxes("pictures/boxes", waves[3], [[8, 8, 44, 40]], labels=["wave"])
    writer.add_video("pictures/video", [waves], fps=12)
    writer.add_audio("tone", np.sin(np.arange(16000) * 0.17) / 2, sample_rate=16000)
    writer.add_text(
        "notes", "Trained for **60** steps.\n\n| Data | Rows |\n|-|-|\n| train | 2000 |"
    )

    corners = np.array([[1, 1, 1], [-1, -1, 1], [1, -1, -1], [-1, 1, -1]])
    faces = [[0, 2, 3], [0, 3, 1], [0, 1, 2], [1, 3, 2]]
    writer.add_mesh("tetrahedron", [corners], colors=[(corners + 1) * 127], faces=[faces])

    colors = random.random((100, 3))
    swatches = np.broadcast_to(colors[:, :, None, None], (100, 3, 8, 8))
    names = np.array(["reddish", "greenish", "bluish"])[colors.argmax(1)]
    writer.add_embedding(colors, names, swatches, tag="colors")


def write_runs(logdir: str) -> None:
    """Write two runs that between them fill every dashboard."""
    with tf.summary.FileWriter(f"{logdir}/fast") as writer:
        train(writer, rate=1.0)
        log_media(writer)
    with tf.summary.FileWriter(f"{logdir}/slow") as writer:
        train(writer, rate=0.2)
        for step in range(STEPS):
            writer.add_scalars("waves", {"sin": np.sin(step / 9), "cos": np.cos(step / 9)}, step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("logdir", nargs="?", default="runs/dashboards", help="default: %(default)s")
    logdir = parser.parse_args().logdir
    write_runs(logdir)
    print(f"Now run: dfg view {logdir}")


if __name__ == "__main__":
    main()
