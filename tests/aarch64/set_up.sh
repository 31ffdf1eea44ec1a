#!/bin/sh
# Unpacks qemu-user, an arm64 Python and corepl's dependencies into a folder, and writes the
# command `python` there. It installs nothing outside that folder and needs no root, but it does
# need apt, as on Debian: it asks the sources that apt and pip are already set up with.
set -eu
mkdir -p "$1"
folder=$(cd "$1" && pwd)
project=$(cd "$(dirname "$0")/../.." && pwd)
python=${PYTHON:-python3}
root=$folder/root

# apt_for ARCHITECTURE ARGUMENTS: apt-get for a system on which nothing is installed.
apt_for() {
    state=$folder/apt-$1
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    touch "$state/status"
    architecture=$1
    shift
    apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture" \
        -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state" \
        -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)" "$@"
}

# unpack ARCHITECTURE FOLDER PACKAGES, with all that they depend on.
unpack() {
    architecture=$1 target=$2
    shift 2
    apt_for "$architecture" update
    apt_for "$architecture" install --download-only --no-install-recommends --yes "$@"
    for package in "$state"/archives/*.deb; do dpkg-deb -x "$package" "$target"; done
    rm -r "$state"
}

unpack "$(dpkg --print-architecture)" "$folder/qemu" qemu-user-static
unpack arm64 "$root" python3 libstdc++6
version=$(readlink "$root/usr/bin/python3" | sed 's/^python//')

"$python" -c 'import sys, tomllib
print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], "pytest", sep="\n")' \
    <"$project/pyproject.toml" >"$folder/requirements.txt"
"$python" -m pip install -q --upgrade --target "$folder/packages" --only-binary :all: \
    --python-version "$version" --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    -r "$folder/requirements.txt"

cat >"$folder/python" <<END
#!/bin/sh
# qemu spends memory on every page that was ever reserved, and this makes corepl reserve few.
ulimit -v 6000000
export PYTHONPATH="$project:$folder/packages"
exec "$folder/qemu/usr/bin/qemu-aarch64-static" -cpu neoverse-n1 -L "$root" "$root/usr/bin/python3" "\$@"
END
chmod +x "$folder/python"
