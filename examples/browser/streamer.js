// Feeds a streamed model one chunk at a time in ONNX Runtime Web, and carries its states from call to call.

const ARRAYS = { bool: Uint8Array, float32: Float32Array, int32: Int32Array, int64: BigInt64Array };

export class Streamer {
  /** `report` is what onnx-scanify --report wrote for the model. A page cannot read the model's own metadata. */
  constructor(ort, session, report) {
    Object.assign(this, { ort, session, report });
    this.reset();
  }

  /** Starts a new sequence. */
  reset() {
    this.states = {};
    for (const { input, type, shape } of this.report.states) {
      if (!shape.every(Number.isInteger)) throw new Error(`${input} has a dynamic size; fix it with --shape`);
      const zeros = new ARRAYS[type](shape.reduce((count, size) => count * size, 1));
      this.states[input] = new this.ort.Tensor(type, zeros, shape);
    }
  }

  /**
   * Takes the tensors of one chunk by name, and gives its outputs. Wait for each call before the next. If the model
   * looks ahead they come late, and at the end `steps` says how many of the chunk's steps are not padding.
   */
  async run(chunk, steps = Infinity) {
    const feeds = { ...chunk, ...this.states };
    const { inputs, present } = this.report.stream;
    if (present) {
      const [name, axis] = Object.entries(inputs)[0];
      const marks = Float32Array.from({ length: chunk[name].dims[axis] }, (_, step) => (step < steps ? 1 : 0));
      feeds[present] = new this.ort.Tensor("float32", marks, [marks.length]);
    }
    const outputs = await this.session.run(feeds);
    for (const { input, output } of this.report.states) this.states[input] = outputs[output];
    return outputs;
  }
}
