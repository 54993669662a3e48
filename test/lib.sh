# shellcheck shell=bash disable=SC2034,SC2120
# Builds skewsalt and runs it in a private copy of the server that PG_CONFIG names.
#
# Objects stay in build/ between runs.  A scratch directory holds the rest: the server's tree, its
# data, socket and log.  It lies outside the checkout, which the server's user may not be able to read.

set -euo pipefail
umask 022

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PG_CONFIG=${PG_CONFIG:-pg_config}

# The variables of a calling make must not reach the builds below.
unset MAKEFLAGS MAKELEVEL MFLAGS

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Installs those of the named Debian packages that are missing, or names the command that does.
require_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>&1) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || die "packages are missing; run: sudo apt-get install ${missing[*]}"
    apt-get update -qq >&2 || true # one unreachable repository need not stop the install
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# require_command COMMAND [PACKAGE]
require_command() {
    command -v "$1" >/dev/null || require_packages "${2:-$1}"
}

# Debian ships PGXS with the client, the headers in one package and the server in another.
has_server() {
    [[ -f $("$PG_CONFIG" --pgxs) && -f $("$PG_CONFIG" --includedir-server)/postgres.h &&
        -x $("$PG_CONFIG" --bindir)/postgres ]]
} 2>/dev/null

# install_debian_server [MAJOR]
install_debian_server() {
    local major=${1:-} no_cluster=/etc/postgresql-common/createcluster.d/skewsalt.conf
    ((EUID == 0)) ||
        die "no server with development files; set PG_CONFIG, or run:" \
            "sudo apt-get install gcc postgresql${major:+-$major} postgresql-server-dev-${major:-all}"
    require_packages postgresql-common
    [[ $major ]] || major=$(apt-cache depends postgresql | grep -oP -m1 'postgresql-\K\d+')
    # The package would otherwise create a cluster and leave it running.
    install -D -m 644 <(echo 'create_main_cluster = false') "$no_cluster"
    require_packages "postgresql-$major" "postgresql-server-dev-$major"
    rm "$no_cluster"
}

# Sets $bindir, $pgxs_src and $build for the server.
find_server() {
    if ! has_server; then
        [[ $PG_CONFIG == pg_config ]] || die "$PG_CONFIG names no server with development files"
        install_debian_server "$(server_major 2>/dev/null)"
    fi
    bindir=$("$PG_CONFIG" --bindir)
    ! is_debian_server || require_packages gcc libc6-dev
    pgxs_src=$("$PG_CONFIG" --pkglibdir)/pgxs/src
    build=$checkout/build/pg$(server_major)-$(echo "$bindir ${COPT:-}" | cksum | cut -d' ' -f1)
    mkdir -p "$build"
}

is_debian_server() {
    [[ $bindir == /usr/lib/postgresql/* ]]
}

extension_version() {
    grep -oP "^default_version = '\K[^']+" "$checkout/skewsalt.control"
}

server_major() {
    "$PG_CONFIG" --version | grep -oP '^PostgreSQL \K\d+'
}

# Whether the server has what a test needs, which the end of the test's name tells.
server_supports() {
    case $1 in
        *_icu) grep -q '^#define USE_ICU' "$("$PG_CONFIG" --includedir-server)/pg_config.h" ;;
        *_jit) [[ -f $("$PG_CONFIG" --pkglibdir)/llvmjit.so ]] ;;
        *_hll | *_tdigest | *_citus | *_timescaledb) [[ -f $("$PG_CONFIG" --sharedir)/extension/${1##*_}.control ]] ;;
        *_hintplan) [[ -f $("$PG_CONFIG" --pkglibdir)/pg_hint_plan.so ]] ;;
    esac
}

# Runs a command under the memory cap, and as "nobody" if we are root, whom the server refuses.
as_server_user() (
    ulimit -v "${SERVER_MEMORY_KB:-8388608}"
    cd "$scratch"
    ((EUID != 0)) || set -- setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
    HOME=$scratch exec "$@"
)

give_to_server_user() {
    ((EUID != 0)) || chown -hR nobody "$@"
}

# Makes DIR in the private tree a real directory of links to the server's files, skewsalt's excepted.
link_directory() {
    [[ ! -L $tree$1 ]] || rm "$tree$1"
    mkdir -p "$tree$1"
    find "$1/" -mindepth 1 -maxdepth 1 ! -name 'skewsalt*' -exec ln -s -t "$tree$1" {} +
}

# conda's installer rewrites the paths compiled into the server and pads them with NULs, after which
# it no longer finds its files relative to itself.  The padding leaves room to rewrite them again.
relocate_conda_server() {
    PREFIX=${bindir%/bin} TREE=$tree perl -0777 -pi -e \
        's{(?<=\0)(\Q$ENV{PREFIX}\E/(?:lib|share))(??{"\0" x length $ENV{TREE}})(?=\0)}{$ENV{TREE}$1}g' \
        "$tree$bindir/postgres"
}

# The tree repeats the server's absolute paths under $tree, so DESTDIR installs into it.  Programs
# find their libraries and shared files relative to their own real path, so they alone are copied.
copy_server_tree() {
    mkdir -p "$tree$bindir"
    cp -L "$bindir"/{postgres,initdb,psql,pgbench,pg_*} "$tree$bindir"
    ln -sf "$bindir/pg_config" "$tree$bindir" # on PATH, it must go on naming the original
    [[ ! -d $bindir/../conda-meta ]] || relocate_conda_server
    link_directory "$("$PG_CONFIG" --pkglibdir)"
    link_directory "$("$PG_CONFIG" --sharedir)"
    link_directory "$("$PG_CONFIG" --sharedir)/extension"
}

# Points $scratch, $tree, PATH and the PG* variables at a scratch directory.
use_scratch() {
    scratch=$1
    tree=$scratch/tree
    unset PGHOSTADDR PGSERVICE PGOPTIONS
    export PATH=$tree$bindir:$PATH PGHOST=$scratch PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
}

create_scratch() {
    use_scratch "$(mktemp -d -t skewsalt.XXXXXX)"
    give_to_server_user "$scratch"
    copy_server_tree
}

remove_scratch() {
    stop_server
    rm -rf "$scratch"
}

# Creates a scratch directory that goes, with its server, when the script ends.
create_temporary_scratch() {
    trap '[[ -z ${scratch:-} ]] || remove_scratch' EXIT
    trap 'exit 130' INT TERM HUP
    create_scratch
}

# Builds in a copy of the source, so objects for different servers never mix.
install_extension() (
    cd "$build"
    exec 9>lock
    flock 9
    find . -name '*.[ch]' -delete -o -name '*.sql' -delete
    tar -C "$checkout" --exclude='*.o' -c Makefile skewsalt.control sql src | tar -x --no-same-owner
    rm -f skewsalt.so
    make -s -j"$(nproc)" install DESTDIR="$tree" >&2
)

# Prints the settings of every test server, then the given ones.
server_settings() {
    printf '%s\n' "fsync = off" "temp_file_limit = 4GB" "max_worker_processes = 16" \
        "max_parallel_workers = 16" "$@"
}

# create_cluster [SETTING=VALUE]...
create_cluster() {
    as_server_user initdb -D data -U postgres -A trust -E UTF8 --no-locale --no-sync >/dev/null
    server_settings "listen_addresses = ''" "unix_socket_directories = '$scratch'" "$@" \
        >>"$scratch/data/postgresql.conf"
}

# start_server [PG_CTL_OPTION]...
start_server() {
    as_server_user pg_ctl start -s -D data -l server.log -t 300 "$@" >&2 ||
        die "the server did not start: $(tail "$scratch/server.log")"
}

# Stops every server in the scratch directory, including any that a TAP test left.
stop_server() {
    local pid_file
    while read -r pid_file; do
        as_server_user pg_ctl stop -s -m immediate -D "${pid_file%/*}" || true
    done < <(find "$scratch" -name postmaster.pid)
}

# How many of the plans that auto_explain wrote to a log hold a salted node.
count_salted_plans() {
    awk '/LOG: +duration: .* plan:$/ { unseen = 1 } unseen && /Custom Scan \(Salted/ { n++; unseen = 0 }
         END { print n + 0 }' "$1"
}

sql() {
    psql -Xq -v ON_ERROR_STOP=1 "$@"
}
