//! The npm package and the component, built into `wasm/dist`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use wit_component::ComponentEncoder;

use crate::node::Node;
use crate::process::{Run, command, target_dir};
use crate::wasm::{Wasm, bind};

const PACKAGE: &str = "wasm/npm";
const DIST: &str = "wasm/dist";

pub(crate) fn build_all(toolchain: &Wasm, node: &Node) -> Result<()> {
    build_npm(toolchain, node)?;
    build_component(toolchain)
}

/// It is a workspace of its own, but shares the target folder.
pub(crate) fn in_rust_example(line: &str) -> Result<Command> {
    let mut cargo = command(line);
    cargo.current_dir("wasm/examples/rust").env("CARGO_TARGET_DIR", target_dir()?);
    Ok(cargo)
}

pub(crate) fn build_npm(toolchain: &Wasm, node: &Node) -> Result<()> {
    let (bindings, dist) = (Path::new(PACKAGE).join("bindings"), Path::new(PACKAGE).join("dist"));
    bind(&toolchain.build("thumbup-wasm", "npm")?, &bindings)?;
    fs::rename(bindings.join("core_bg.wasm"), bindings.join("thumbup.wasm"))?;
    if dist.exists() {
        fs::remove_dir_all(&dist)?;
    }

    // workerd compiles only what is imported as a file. Everywhere else the bytes go in the script.
    for (file, format, wasm) in [
        ("index.mjs", "esm", "binary"),
        ("index.cjs", "cjs", "binary"),
        ("workerd.mjs", "esm", "copy"),
    ] {
        node.command("npx --no-install esbuild --bundle --target=es2022 --log-level=warning")?
            .args(["--asset-names=[name]", "--platform=neutral", "src/index.ts"])
            .args([format!("--format={format}"), format!("--loader:.wasm={wasm}")])
            .arg(format!("--outfile=dist/{file}"))
            .current_dir(PACKAGE)
            .run()?;
    }
    node.command("npx --no-install tsc -p")?.arg(PACKAGE).run()?;
    fs::write(dist.join("index.d.mts"), "export * from \"./types/index.js\";\n")?;
    // In Node, `import` and `require` share one module, so that their detectors can merge.
    let shared = "import thumbup from \"./index.cjs\";\n\
                  export const { CachePolicy, HotCache, TopK } = thumbup;\n";
    fs::write(dist.join("node.mjs"), shared)?;
    // The host's own script has neither imports nor exports, so it serves as either kind of module.
    for kind in ["m", "c"] {
        fs::copy("web/dist/thumbup.js", dist.join(format!("element.{kind}js")))?;
        fs::copy("web/element/public.d.ts", dist.join(format!("element.d.{kind}ts")))?;
    }
    for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
        fs::copy(licence, dist.join(licence))?;
    }

    fs::create_dir_all(DIST)?;
    node.command("npm pack --silent --pack-destination ../dist")?.current_dir(PACKAGE).run()
}

pub(crate) fn build_component(toolchain: &Wasm) -> Result<()> {
    let module = fs::read(toolchain.build("thumbup-wasm", "component")?)?;
    let component = ComponentEncoder::default().module(&module)?.validate(true).encode()?;
    fs::create_dir_all(DIST)?;
    Ok(fs::write(Path::new(DIST).join("thumbup.component.wasm"), component)?)
}
