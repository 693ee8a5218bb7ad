# Installs outside tools. Scripts source this from the project's root.

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")

# Installs those of the Debian packages that are missing.
need_debian() {
    local package missing=() sudo=()
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}"
}

# Installs Python packages in a virtual environment, and puts it first on the path.
need_python() {
    python3 -c 'import ensurepip' 2>/dev/null || need_debian python3-venv
    [[ -x $target/venv/bin/pip ]] || python3 -m venv "$target/venv"
    export PATH=$target/venv/bin:$PATH
    pip install --quiet --disable-pip-version-check "$@"
}
