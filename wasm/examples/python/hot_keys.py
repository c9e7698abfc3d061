"""Prints the ten most frequent lines of its input: python hot_keys.py COMPONENT < FILE"""

import sys
from itertools import islice
from types import SimpleNamespace
from typing import Any

from wasmtime import Config, Engine, Store
from wasmtime.component import Component, Linker

INTERFACE = "thumbup:detector/detector@0.1.0"
MEMORY_BYTES = 16 << 20
FUEL_PER_CALL = 100_000_000
BATCH_KEYS = 1_000


class DetectorError(Exception):
    """The component refused an argument."""


class Sandbox:
    """One instance of the component, under limits on memory and fuel."""

    def __init__(self, file: str) -> None:
        config = Config()
        config.consume_fuel = True
        engine = Engine(config)
        self._store = Store(engine)
        self._store.set_limits(memory_size=MEMORY_BYTES)
        self._store.set_fuel(FUEL_PER_CALL)
        self._instance = Linker(engine).instantiate(self._store, Component.from_file(engine, file))
        self._interface = self._instance.get_export_index(self._store, INTERFACE)

    def call(self, name: str, *arguments: object) -> Any:
        """Calls a function of wit/detector.wit, and raises the error that it may return."""
        index = self._instance.get_export_index(self._store, name, self._interface)
        function = self._instance.get_func(self._store, index) if index else None
        if function is None:
            raise LookupError(f"the component has no {name}")
        self._store.set_fuel(FUEL_PER_CALL)
        result = function(self._store, *arguments)
        if isinstance(result, str):
            raise DetectorError(result)
        return getattr(result, "payload", result)


def main(file: str) -> None:
    sandbox = Sandbox(file)
    defaults = dict.fromkeys(["width", "memory", "depth", "decay", "min-count", "seed"])
    top = sandbox.call("[static]top-k.create", SimpleNamespace(k=10, **defaults))

    keys = filter(None, (line.rstrip(b"\r\n") for line in sys.stdin.buffer))
    while batch := list(islice(keys, BATCH_KEYS)):
        sandbox.call("[method]top-k.add-all", top, b"".join(batch), [len(key) for key in batch])

    for item in sandbox.call("[method]top-k.list", top):
        print(item.count, repr(item.key)[2:-1])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
