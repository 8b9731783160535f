//! Finds an installed Tenuto: its library, and the Rust that was generated with it.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io, os};

const GENERATED: &str = "share/tenuto/rust";
const ADVICE: &str = "Install it with `./run install PREFIX`, then set TENUTO_PREFIX to that \
                      folder's absolute path, or add PREFIX/lib/pkgconfig to PKG_CONFIG_PATH.";

fn ask_pkg_config() -> Option<PathBuf> {
    let program = env::var_os("PKG_CONFIG").unwrap_or("pkg-config".into());
    let arguments = ["--variable=prefix", "tenuto"];
    let answer = Command::new(program).args(arguments).output().ok()?;
    let prefix = String::from_utf8(answer.stdout).ok()?;
    answer.status.success().then(|| prefix.trim().into())
}

fn find_prefix() -> Result<PathBuf, String> {
    let named = env::var_os("TENUTO_PREFIX").filter(|prefix| !prefix.is_empty());
    let prefix = (named.map(PathBuf::from).or_else(ask_pkg_config))
        .ok_or("TENUTO_PREFIX is not set, and pkg-config does not know it")?;
    for part in ["lib/libtenuto.so", GENERATED].map(|part| prefix.join(part)) {
        if !part.exists() {
            return Err(format!("{} does not exist", part.display()));
        }
    }
    prefix.canonicalize().map_err(|error| error.to_string())
}

/// `cargo run` and `cargo test` show the loader only those search paths that are inside the target
/// folder, so the library is linked through a symbolic link there.
fn link(prefix: &Path) -> io::Result<()> {
    let folder = Path::new(&env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join("lib");
    if folder.is_symlink() {
        fs::remove_file(&folder)?;
    }
    os::unix::fs::symlink(prefix.join("lib"), &folder)?;
    println!("cargo::rustc-link-search=native={}", folder.display());
    println!("cargo::rustc-link-lib=dylib=tenuto");
    Ok(())
}

fn main() -> ExitCode {
    for variable in ["TENUTO_PREFIX", "PKG_CONFIG", "PKG_CONFIG_PATH"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    let prefix = match find_prefix() {
        Ok(prefix) => prefix,
        Err(cause) => {
            eprintln!("Tenuto was not found: {cause}.\n{ADVICE}");
            return ExitCode::FAILURE;
        }
    };
    link(&prefix).expect("the target folder takes a symbolic link");
    let generated = prefix.join(GENERATED);
    println!("cargo::rerun-if-changed={}", generated.display());
    println!("cargo::rustc-env=TENUTO_GENERATED={}", generated.display());
    println!("cargo::metadata=generated={}", generated.display());
    println!("cargo::metadata=lib={}", prefix.join("lib").display());
    ExitCode::SUCCESS
}
