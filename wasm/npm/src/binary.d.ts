/** The bundler puts the bytes here, or for workerd leaves the import of a compiled module. */
declare module "*.wasm" {
  const wasm: Uint8Array<ArrayBuffer> | WebAssembly.Module;
  export default wasm;
}
