// Has TensorFlow.js save small layers models, each with its answer to one input.
// Run `npm install @tensorflow/tfjs@4.22.0`, then `node record.js > layers.json`.
const tf = require("@tensorflow/tfjs");
const L = tf.layers;
const sequence = (...layers) => tf.sequential({ layers });
const functional = (shape, build) => {
  const inputs = tf.input({ shape });
  return tf.model({ inputs, outputs: build(inputs) });
};

const models = {
  convolutions: () =>
    sequence(
      L.zeroPadding2d({ padding: 1, inputShape: [6, 6, 2] }),
      L.conv2d({ filters: 2, kernelSize: 3, activation: "relu6" }),
      L.batchNormalization(),
      L.depthwiseConv2d({ kernelSize: 2, padding: "same" }),
      L.separableConv2d({ filters: 2, kernelSize: 2, useBias: false }),
      L.conv2dTranspose({ filters: 2, kernelSize: 2, strides: 2 }),
      L.cropping2D({ cropping: 1 }),
      L.maxPooling2d({ poolSize: 2 }),
      L.upSampling2d({}),
      L.averagePooling2d({ poolSize: 3, padding: "same" }),
      L.globalAveragePooling2d({}),
    ),
  sequences: () =>
    sequence(
      L.conv1d({ filters: 2, kernelSize: 2, inputShape: [7, 2] }),
      L.maxPooling1d({ poolSize: 2 }),
      L.bidirectional({ layer: L.lstm({ units: 2, returnSequences: true }) }),
      L.timeDistributed({ layer: L.dense({ units: 2 }) }),
      L.gru({ units: 2, returnSequences: true }),
      L.rnn({ cell: [L.lstmCell({ units: 2 }), L.gruCell({ units: 2 })], returnSequences: true }),
      L.simpleRNN({ units: 2 }),
    ),
  activations: () =>
    functional([4], (x) =>
      L.concatenate().apply(
        [
          ..."elu selu hardSigmoid softsign logSoftmax gelu gelu_new mish swish"
            .split(" ")
            .map((activation) => L.activation({ activation })),
          ...[L.reLU({ maxValue: 0.5 }), L.reLU(), L.leakyReLU(), L.prelu(), L.elu(), L.softmax()],
          ...[L.thresholdedReLU({ theta: 0.2 }), L.layerNormalization(), L.dropout({ rate: 0.5 })],
          L.rescaling({ scale: 2, offset: 1 }),
        ].map((layer) => layer.apply(x)),
      ),
    ),
  // As Teachable Machine nests a frozen base and a trained head.
  nested: () => {
    const base = functional([2, 3], (x) => {
      const y = L.batchNormalization().apply(L.dense({ units: 3, trainable: false }).apply(x));
      return L.add().apply([x, y]);
    });
    const head = sequence(L.dense({ units: 2, inputShape: [6] }), L.dense({ units: 2 }));
    return sequence(sequence(base, L.flatten()), head);
  },
  with_optimizer: () => sequence(L.dense({ units: 1, inputShape: [2] })),
};

async function record(name) {
  const model = models[name]();
  const values = (shape, least, seed) => tf.randomUniform(shape, least, 1, "float32", seed);
  model.weights.forEach((x, i) => x.write(values(x.shape, /variance/.test(x.name) ? 0.5 : -1, i + 1)));
  const x = values([2, ...model.inputs[0].shape.slice(1)], -1, 99);
  if (name == "with_optimizer") {
    model.compile({ optimizer: "adam", loss: "meanSquaredError" });
    await model.trainOnBatch(x, tf.ones([2, 1]));
  }
  let saved;
  await model.save({ save: async (all) => (saved = all) }, { includeOptimizer: true });
  return {
    model: {
      modelTopology: saved.modelTopology,
      weightsManifest: [{ paths: ["./weights.bin"], weights: saved.weightSpecs }],
    },
    weights: Buffer.from(saved.weightData).toString("base64"),
    x: x.arraySync(),
    y: model.predict(x).arraySync(),
  };
}

(async () => {
  const lines = [];
  for (const name in models) lines.push(`"${name}": ${JSON.stringify(await record(name))}`);
  console.log(`{\n${lines.join(",\n")}\n}`);
})();
