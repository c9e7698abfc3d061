//! The component that `cargo xtask wasm` builds.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use thumbup_wasmtime_example::{Options, Sandbox, compile, options};
use wasmtime::Trap;
use wasmtime::component::Component;

#[path = "../../../../core/tests/conformance/mod.rs"]
mod conformance;

const FILE: &str = "../../dist/thumbup.component.wasm";
static COMPONENT: LazyLock<Component> = LazyLock::new(|| compile(FILE.as_ref(), true).unwrap());

fn sandbox(fuel: u64) -> Sandbox {
    Sandbox::new(&COMPONENT, 4 << 20, Some(fuel)).unwrap()
}

#[test]
fn it_imports_nothing() {
    assert_eq!(COMPONENT.component_type().imports(COMPONENT.engine()).count(), 0);
}

#[test]
fn the_stream_gives_the_native_bytes_and_a_native_snapshot_merges() {
    let mut sandbox = sandbox(u64::MAX);
    let (width, decay, min_count, seed) = (Some(24), Some(0.8), Some(2), Some(7));
    let options = Options { width, decay, min_count, seed, ..options(10) };
    let parts = [(); 2].map(|()| sandbox.create(options).unwrap());
    let mut batch = Vec::new();
    for step in conformance::steps() {
        let part = parts[step.part];
        let is_batched = step.weight == 1 && !step.fades && step.part == 1;
        if is_batched {
            batch.push(step.key);
            continue;
        }
        if !batch.is_empty() {
            sandbox.add_all(part, &std::mem::take(&mut batch)).unwrap();
        }
        let (top_k, store) = sandbox.top_k();
        top_k.call_add(&mut *store, part, &step.key.into(), step.weight).unwrap().unwrap();
        if step.fades {
            top_k.call_fade(store, part).unwrap();
        }
    }
    let (top_k, store) = sandbox.top_k();
    top_k.call_merge(&mut *store, parts[0], parts[1]).unwrap().unwrap();
    assert!(top_k.call_to_bytes(&mut *store, parts[0]).unwrap() == conformance::REPLAYED);

    let native = top_k.call_from_bytes(&mut *store, conformance::REPLAYED).unwrap().unwrap();
    top_k.call_merge(&mut *store, parts[0], native).unwrap().unwrap();
    top_k.call_merge(&mut *store, native, native).unwrap().unwrap();
    for top in [parts[0], native] {
        assert!(top_k.call_to_bytes(&mut *store, top).unwrap() == conformance::DOUBLED);
    }
}

#[test]
fn bad_arguments_are_errors_and_not_traps() {
    let mut sandbox = sandbox(u64::MAX);
    assert!(sandbox.create(options(0)).unwrap_err().to_string().contains("k must be"));
    let top = sandbox.create(options(1)).unwrap();
    assert!(sandbox.add_all(top, &[[0; 8193]]).unwrap_err().to_string().contains("8192 bytes"));
    let (top_k, store) = sandbox.top_k();
    assert!(top_k.call_add_all(&mut *store, top, b"a", &[2]).unwrap().is_err());
    assert!(top_k.call_from_bytes(&mut *store, b"TUPK").unwrap().is_err());
    let key = b"a".to_vec();
    assert!(top_k.call_add(&mut *store, top, &key, 1 << 40).unwrap().unwrap().hot);
    assert!(top_k.call_is_hot(&mut *store, top, &key).unwrap());
    assert_eq!(top_k.call_estimate(&mut *store, top, &key).unwrap(), 1 << 40);
    assert_eq!(top_k.call_total(store, top).unwrap(), 1 << 40);
}

#[test]
fn the_memory_limit_stops_a_large_detector_and_a_dropped_one_makes_room() {
    let mut sandbox = sandbox(u64::MAX);
    let megabytes = |count: u32| Options { memory: Some(count << 20), ..options(10) };
    for _ in 0..10 {
        let top = sandbox.create(megabytes(2)).unwrap();
        top.resource_drop(&mut sandbox.store).unwrap();
    }
    let error = sandbox.create(megabytes(8)).unwrap_err();
    assert!(format!("{error:?}").contains("growing memory"), "{error:?}");
}

#[test]
fn the_fuel_limit_stops_a_long_batch() {
    let mut sandbox = sandbox(1_000_000);
    let top = sandbox.create(options(10)).unwrap();
    sandbox.add_all(top, &["a"; 100]).unwrap();
    let error = sandbox.add_all(top, &vec!["a"; 100_000]).unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&Trap::OutOfFuel));
}

#[test]
fn the_example_prints_the_hottest_lines() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hot-keys"));
    let mut child = command.arg(FILE).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all("a\nb\r\n\na\n".repeat(700).as_bytes()).unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"1400 a\n700 b\n");
}
