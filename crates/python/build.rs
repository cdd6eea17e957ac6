//! Builds the object file of the runtime that `export` hands out, if the feature asks for it. Otherwise it is empty.
//!
//! Cargo cannot depend on a static library, so it is run a second time. Of that library, only what the one public
//! function leads to is kept, and all else is made local, so that it cannot clash with a program's own Rust or libm.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const ROOT: &str = "augury_start_runtime";

fn main() {
    let variable = |name| env::var(name).expect("Cargo sets it");
    let (folder, target) = (PathBuf::from(variable("OUT_DIR")), variable("TARGET"));
    let object = folder.join("runtime.o");
    println!("cargo::rerun-if-changed=build.rs");
    if !cfg!(feature = "exported-runtime") || !target.contains("linux") {
        return fs::write(object, []).expect("the folder is writable");
    }
    for source in ["../abi", "../runtime", "../standalone"] {
        println!("cargo::rerun-if-changed={source}");
    }
    let library = ["--manifest-path", "../standalone/Cargo.toml", "--crate-type", "staticlib", "--target", &target];
    run(Command::new(variable("CARGO"))
        .args(["rustc", "--release", "--quiet"])
        .args(library)
        .arg("--target-dir")
        .arg(&folder));
    let archive = folder.join(target).join("release/libaugury_standalone.a");
    let trimming = ["--relocatable", "--gc-sections", "--force-group-allocation", "--strip-debug", "--undefined", ROOT];
    run(Command::new("ld").args(trimming).arg(archive).arg("-o").arg(&object));
    let hiding = ["--keep-global-symbol", ROOT, "--remove-section", ".llvm*", "--strip-unneeded"];
    run(Command::new("objcopy").args(hiding).arg(&object));
}

fn run(command: &mut Command) {
    let status = command.status();
    assert!(status.as_ref().is_ok_and(|status| status.success()), "{command:?} has failed: {status:?}");
}
