/** The module, started as it is imported, so that no runtime needs an `await` or a plug-in. */

import { inboxAddress, initSync } from "../bindings/core";
import wasm from "../bindings/thumbup.wasm";

export { Detector, freshness, Slots, stores } from "../bindings/core";

export const { memory } = initSync({ module: wasm });
export const INBOX_ADDRESS: number = inboxAddress();
