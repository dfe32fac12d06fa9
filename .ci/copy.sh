# Sourced: moves into a copy of the working tree in $work, a folder that is removed on exit.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export EVALCLI_TEST_DATA=${EVALCLI_TEST_DATA:-$root/../shared/data}
unset PYTHONDONTWRITEBYTECODE
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/evalcli"
git -C "$root" ls-files -z --cached --others --exclude-standard |
  tar -C "$root" --null --ignore-failed-read --files-from - -cf - | tar -C "$work/evalcli" -xf -
cd "$work/evalcli"
