//! The logic of the fuzz targets, on their seeds and findings, and on mutations of those.

#[path = "../../../checks/fuzz/src/lib.rs"]
mod targets;

use std::fs;
use std::panic::catch_unwind;

use fastrand::Rng;

const MUTATIONS: usize = 200;

fn replay(name: &str, target: fn(&[u8])) {
    let files = fs::read_dir(format!("../checks/fuzz/inputs/{name}")).unwrap();
    let paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let (seed, mut rng) = (fs::read(&path).unwrap(), Rng::with_seed(5));
        let mutations = (0..MUTATIONS).map(|_| mutated(&mut rng, &seed));
        for input in [seed.clone()].into_iter().chain(mutations) {
            let survives = catch_unwind(|| target(&input)).is_ok();
            assert!(survives, "{}, as {}", path.display(), input.escape_ascii());
        }
    }
}

/// `seed` with a few short stretches replaced, by parts of itself or by what often goes wrong.
fn mutated(rng: &mut Rng, seed: &[u8]) -> Vec<u8> {
    let pieces = "0|1|-1|64|65|0xffffffffffffffff|(|)|[|]|{|}|\"|$|%|;|,|:|?|+|-|<<|=|\n|\r|\t|\0|é|\u{202e}|K|pop()|signed(| |";
    let pieces: Vec<&str> = pieces.split('|').collect();
    let mut bytes = seed.to_vec();
    for _ in 0..rng.u8(1..3) {
        let mut stretch = |longest| {
            let start = rng.usize(..=bytes.len());
            start..bytes.len().min(start + rng.usize(..longest))
        };
        let (old, copied) = (stretch(4), stretch(12));
        let new = if rng.bool() { &bytes[copied] } else { rng.choice(&pieces).unwrap().as_bytes() };
        bytes.splice(old, new.to_vec());
    }
    bytes
}

macro_rules! replay {
    ($($target:ident)*) => {$(
        #[test]
        fn $target() {
            replay(stringify!($target), targets::$target);
        }
    )*};
}

replay!(description code csv assembly ir object);
