# shellcheck shell=bash disable=SC2154
# Builds the packages: package.sh FOLDER [KIND...]. Bazel lays each out as //:KIND_package, and pack_KIND finishes it.

destination=$1
shift
(($#)) || set -- wheel sdist perl c
version=$(<VERSION)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# tarball FOLDER NAME: the same files give the same bytes.
tarball() {
  tar -c -C "$1" --transform "s|^\.|$2|S" --sort=name --mtime=2020-01-01Z --owner=0 --group=0 --numeric-owner \
    --mode=u+w,go=rX . | gzip -n >"$destination/$2.tar.gz"
  echo "$destination/$2.tar.gz"
}

pack_wheel() { "$tools/bin/python" -B -m packages.python.wheel "$1" "$destination"; }

pack_sdist() {
  [[ -e .git ]] || { echo "An sdist is made from a git checkout" >&2 && exit 1; }
  git ls-files -z | xargs -0 cp --parents -t "$1"
  "$tools/bin/python" -B -m packages.python.metadata >"$1/PKG-INFO"
  tarball "$1" "tenuto-$version"
}

pack_perl() {
  mkdir "$1/t" "$1/compatibility"
  cp tests/compatibility/{module_1.storable,{perl,python,rust}_1.safetensors} "$1/compatibility"
  cp tests/perl/{dtypes,errors,files,gradients,graphs,models,modules,operations,pdl,slices,storable,threads,values}.t "$1/t"
  cp packages/perl/README "$1"
  (
    cd "$1" || exit
    perl Makefile.PL >/dev/null
    perl -MCPAN::Meta -e 'CPAN::Meta->load_file("MYMETA.json")->save("META.json")'
    rm MYMETA.* Makefile native/Makefile
    perl -MExtUtils::Manifest=mkmanifest -e '$ExtUtils::Manifest::Verbose = 0; mkmanifest'
  )
  tarball "$1" "Tenuto-v$version"
}

pack_c() {
  touch "$1/WORKSPACE"
  tarball "$1" "libtenuto-$version-linux-$(uname -m)"
}

for kind in "$@"; do
  declare -F "pack_$kind" >/dev/null || { echo "No package is named $kind; there are wheel, sdist, perl and c" >&2 && exit 2; }
done
mkdir -p "$destination"
for kind in "$@"; do
  install_into "$scratch/$kind" "${kind}_package"
  "pack_$kind" "$scratch/$kind"
done
