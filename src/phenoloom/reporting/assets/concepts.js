// The embedded concepts: search and nearest neighbours. Rows come commonest first.

function unpacked(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes.buffer;
}

class Concepts {
  constructor(data) {
    Object.assign(this, data);
    this.size = data.codes.length;
    this.vectors = new Int8Array(unpacked(data.vectors));
    this.points = new Uint16Array(unpacked(data.points));
    this.lengths = Float32Array.from(data.codes, (_, row) => Math.sqrt(this.product(row, row)) || 1);
  }

  name(row) {
    return this.names[row] || this.codes[row];
  }

  product(a, b) {
    const { vectors, dim } = this;
    let sum = 0;
    for (let k = 0; k < dim; k++) sum += vectors[a * dim + k] * vectors[b * dim + k];
    return sum;
  }

  // Rows that hold every word: exact codes and names first, then matches at the start of a word.
  search(query) {
    this.index ??= this.codes.map((code, row) => {
      const bare = code.slice(code.indexOf("/") + 1);
      const keys = [this.name(row), code, bare, bare.replaceAll(".", "")].map(folded);
      return { keys, text: ` ${keys.join(" ")}` };
    });
    const words = wordsOf(query);
    const whole = words.join(" ");
    const tiers = [[], [], []];
    this.index.forEach(({ keys, text }, row) => {
      if (!words.every((word) => text.includes(word))) return;
      const atStart = words.every((word) => text.includes(` ${word}`));
      tiers[keys.includes(whole) ? 0 : atStart ? 1 : 2].push(row);
    });
    return tiers.flat();
  }

  // For each modality, up to `count` rows that point the same way, as [row, cosine], nearest first.
  nearest(chosen, count) {
    const best = this.modalities.map(() => []);
    for (let row = 0; row < this.size; row++) {
      if (row === chosen) continue;
      const cosine = this.product(chosen, row) / (this.lengths[chosen] * this.lengths[row]);
      const list = best[this.modality[row]];
      if (cosine <= 0 || (list.length === count && cosine <= list[count - 1][1])) continue;
      list.push([row, cosine]);
      list.sort((a, b) => b[1] - a[1]);
      list.length = Math.min(list.length, count);
    }
    return best;
  }
}
