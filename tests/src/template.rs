//! A database's files are made once and then copied, which takes a fraction of the time.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;

use crate::process::Process;
use crate::{eventually, sleep_ms};

/// Gives `folder` the `data` that `install` makes there. It is run only if no earlier call had a server
/// of the same version.
pub async fn copy_or_install(server: &Path, install: Command, folder: &Path) {
    let version = Command::new(server).arg("--version").output().unwrap_or_else(|error| {
        panic!("cannot run {server:?}: {error}; `cargo xtask test` installs it")
    });
    let mut name = DefaultHasher::new();
    (version.stdout, rustix::process::geteuid().as_raw()).hash(&mut name);
    let templates = std::env::current_exe().unwrap().with_file_name("templates");
    let (template, data) = (templates.join(name.finish().to_string()), folder.join("data"));
    if !template.exists() {
        fs::create_dir_all(&templates).unwrap();
        let turn = File::create(template.with_extension("lock")).unwrap();
        while turn.try_lock().is_err() {
            sleep_ms(20).await;
        }
        if !template.exists() {
            finish(install, folder).await;
            let draft = tempfile::tempdir_in(&templates).unwrap();
            copy(&data, &draft.path().join("data"));
            return fs::rename(draft.path().join("data"), template).unwrap();
        }
    }
    copy(&template, &data);
}

/// Runs a program that fills a folder.
pub async fn finish(command: Command, folder: &Path) {
    let mut process = Process::start(command, folder.join("install.log"));
    eventually("the files are in place", async || process.exit_status().is_some()).await;
    assert!(process.exit_status().unwrap().success());
}

/// With their owners and modes.
fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-pR").args([from, to]).status().unwrap().success());
}
