//! Sets `SYNTH_BUILD` to a digest of the code that searches and proves. Saved work is keyed by
//! it, so that a change to any of that code makes old proofs unreachable.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// Beside a published package there are no sibling crates, and its lock file stands for them.
const SOURCES: [&str; 9] = [
    "src",
    "../check/src",
    "../search/src",
    "../../isa/src",
    "../../isa/term/src",
    "../../solver/src",
    "../../corpus/program/src",
    "../../Cargo.lock",
    "Cargo.lock",
];

fn main() -> io::Result<()> {
    let roots = SOURCES.iter().map(PathBuf::from).filter(|path| path.exists());
    let mut digest = FNV_BASIS;
    for root in roots {
        println!("cargo::rerun-if-changed={}", root.display());
        absorb(&root, &mut digest)?;
    }
    println!("cargo::rustc-env=SYNTH_BUILD={:016x}", digest >> 64);
    Ok(())
}

const FNV_BASIS: u128 = 0x6c62_272e_07bb_0142_62b8_2175_6295_c58d;
const FNV_PRIME: u128 = 1 << 88 | 0x13b;

fn absorb(path: &Path, digest: &mut u128) -> io::Result<()> {
    if path.is_dir() {
        return children(path)?.iter().try_for_each(|child| absorb(child, digest));
    }
    for byte in fs::read(path)?.into_iter().filter(|&byte| byte != b'\r') {
        *digest = (*digest ^ u128::from(byte)).wrapping_mul(FNV_PRIME);
    }
    Ok(())
}

fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| {
        path.is_dir() || path.extension().is_some_and(|extension| extension == "rs")
    });
    paths.sort();
    Ok(paths)
}
