name: CI

on: [push, pull_request]

permissions:
  contents: read

env:
  COPT: -Werror

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        major: [15, 16, 17, 18]
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    env:
      MAJOR: ${{ matrix.major }}
      PG_CONFIG: /usr/lib/postgresql/${{ matrix.major }}/bin/pg_config
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # test-upgrade builds the last release
      - name: Install PostgreSQL
        run: |
          sudo apt-get update
          sudo apt-get install -y postgresql-common libipc-run-perl
          sudo /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y
          sudo apt-get install -y "postgresql-$MAJOR" "postgresql-server-dev-$MAJOR"
      - if: matrix.major == 15
        run: sudo apt-get install -y postgresql-15-hll postgresql-15-tdigest
      - run: make test
      - run: make test-packages
      - run: make test-upgrade

  checks:
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test-assert, test-core]
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y make
      - uses: actions/checkout@v4
      - run: make ${{ matrix.target }}
