"""The ops that only name checkpoint files. The others need a folder to work in."""

from tests.ops.harness import case

CASES = [
    case("filename", lambda tf: tf.raw_ops.ShardedFilename(basename="m", shard=2, num_shards=12)),
    case("filespec", lambda tf: tf.raw_ops.ShardedFilespec(basename="a/m", num_shards=3)),
]

TESTED_IN = dict.fromkeys(
    ["MergeV2Checkpoints", "Restore", "RestoreSlice", "RestoreV2", "Save", "SaveSlices", "SaveV2"],
    "formats/test_saver.py",
)
