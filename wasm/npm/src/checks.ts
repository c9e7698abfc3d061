/** Arguments from callers without a type checker. Nothing is coerced or rounded. */

export function refusal(name: string, expected: string, value: unknown): TypeError {
  const isPlain = value === null || !["object", "function", "symbol"].includes(typeof value);
  const plain = typeof value === "bigint" ? `${value}n` : isPlain && value;
  const text = typeof value === "string" ? JSON.stringify(value.slice(0, 40)) : plain;
  return new TypeError(`${name} must be ${expected}, not ${isPlain ? text : "an object"}`);
}

export function whole(
  name: string,
  value: unknown,
  most = Number.MAX_SAFE_INTEGER,
  least = 0,
): number {
  if (typeof value === "number" && Number.isInteger(value) && value >= least && value <= most) {
    return value;
  }
  throw refusal(name, `a whole number from ${least} to ${most}`, value);
}

export function big(name: string, value: unknown): bigint {
  if (typeof value !== "bigint") return BigInt(whole(name, value));
  if (BigInt.asUintN(64, value) === value) return value;
  throw refusal(name, "from 0 to 2^64 - 1", value);
}

export function real(name: string, value: unknown, most = Number.MAX_SAFE_INTEGER): number {
  if (typeof value === "number" && value >= 0 && value <= most) return value;
  throw refusal(name, `a number from 0 to ${most}`, value);
}

/** Refuses a misspelt option. Returns a function that checks one, if it is given. */
export function reader<Options extends object>(options: Options, names: (keyof Options)[]) {
  if (typeof options !== "object" || options === null) {
    throw refusal("options", "an object", options);
  }
  const unknown = Object.keys(options).find((name) => !names.includes(name as keyof Options));
  if (unknown !== undefined) {
    throw new TypeError(`there is no option ${unknown}; there are ${names.join(", ")}`);
  }
  return <T>(name: keyof Options & string, check: (name: string, value: unknown) => T) =>
    options[name] === undefined ? undefined : check(name, options[name]);
}
