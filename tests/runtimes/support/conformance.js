/** The stream of `core/tests/conformance`. Returns its snapshot, and that merged with `foreign`. */
export function conform(TopK, foreign) {
  const options = { k: 10, width: 24, decay: 0.8, minCount: 2, seed: 7 };
  const parts = [new TopK(options), new TopK(options)];
  const batch = [];
  let state = 1;
  for (let step = 0; step < 120_000; step++) {
    state = (state * 48_271) % 2_147_483_647;
    const id = (state >> 8) % (2 << (state % 12));
    const [part, key] = [parts[Math.floor(step / 60_000)], "k".repeat(id % 23) + id];
    if (step < 10_000) batch.push(key);
    else {
      if (batch.length > 0) part.addAll(batch.splice(0));
      part.add(key, step >= 60_000 && step % 1_000 === 999 ? state : 1);
    }
    if (step % 100_000 === 10_000) part.fade();
  }
  parts[0].merge(parts[1]);
  const replayed = [...parts[0].toBytes()];
  parts[0].merge(TopK.fromBytes(Uint8Array.from(foreign)));
  return { replayed, doubled: [...parts[0].toBytes()] };
}
