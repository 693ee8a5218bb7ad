"""synth installs from a git URL and from its packaged crates, and then runs in an empty folder.

To be quick, both builds take their dependencies from the tests' build, and leave synth's own
crates unoptimised.
"""

import os
import shutil
import subprocess
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MANIFEST = (ROOT / "Cargo.toml").read_text()
CRATES = [
    tomllib.loads((ROOT / member / "Cargo.toml").read_text())["package"]["name"]
    for member in tomllib.loads(MANIFEST)["workspace"]["members"]
]


def run(*command: str | Path, cwd: Path) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command}\n{done.stderr}"
    return done.stdout


def repository(folder: Path) -> Path:
    """A new repository of the project's files as they now are."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listed.split("\0")):
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    author = ["-c", "user.name=synth", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    run("git", *author, "commit", "--message", "All", cwd=folder)
    return folder


def unpacked(source: Path, folder: Path) -> dict[str, Path]:
    """Each crate as `cargo package` makes it, with nothing of the project beside it."""
    run("cargo", "package", "--workspace", "--locked", "--no-verify", cwd=source)
    crates = {}
    for name in CRATES:
        (packed,) = Path(os.environ["CARGO_TARGET_DIR"]).glob(f"package/{name}-[0-9]*.crate")
        (folder / name).mkdir(parents=True)
        run("tar", "xf", packed, cwd=folder / name)
        crates[name] = crate = folder / name / packed.stem
        package = tomllib.loads((crate / "Cargo.toml").read_text())["package"]
        assert {"description", "license", "keywords", "categories"} <= package.keys(), name
        for file in ("LICENSE", "README.md"):
            assert (crate / file).read_bytes() == (ROOT / file).read_bytes(), f"{name}: {file}"
    return crates


def learn(folder: Path, tree: str, *source: str | Path) -> bytes:
    """Installs synth, and gives the table that it learns in an empty folder."""
    (folder / "empty").mkdir(parents=True)
    # Cargo takes a git checkout never to change, so a harmless setting stands for the sources.
    settings = ["opt-level=0", f"codegen-units={256 + int(tree[:6], 16)}"]
    quick = [f"--config=profile.dev.package.{name}.{own}" for name in CRATES for own in settings]
    run("cargo", "install", "--locked", "--debug", "--root", folder, *quick, *source, cwd=folder)
    synth = folder / "bin/synth"
    said = run(synth, "--isa", "risc.toml", "--max-length", "1", cwd=folder / "empty")
    assert ".TH synth 1" in run(synth, "man", cwd=folder)
    print(f"{folder.name}: {said.splitlines()[0]}")
    return (folder / "empty/risc-rules.csv").read_bytes()


def main(folder: Path) -> None:
    # Only finished files go to the target folder, so the binary under test is not replaced.
    os.environ["CARGO_BUILD_BUILD_DIR"] = str(ROOT / os.environ.get("CARGO_TARGET_DIR", "target"))
    os.environ["CARGO_TARGET_DIR"] = str(folder / "target")
    source = repository(folder / "repository")
    tree = run("git", "rev-parse", "HEAD^{tree}", cwd=source)
    crates = unpacked(source, folder / "crates")
    from_git = learn(folder / "git", tree, "--git", source.as_uri())
    shutil.rmtree(source)

    # A package has no profiles, and looks for the other four in a registry.
    top, config = crates.pop("risc-synth"), folder / "config.toml"
    patches = "".join(f"{name}.path = '{path}'\n" for name, path in crates.items())
    config.write_text(f"{MANIFEST[MANIFEST.index('[profile.') :]}[patch.crates-io]\n{patches}")
    run("cargo", "tree", "--offline", "--config", config, cwd=top)
    from_packages = learn(folder / "packages", tree, "--path", top, "--config", config)
    assert from_git == from_packages and b"log2(C)" in from_git


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
