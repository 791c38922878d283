# The archive, and installing from it.
.PHONY: dist install licences test-dist lint-msrv

PREFIX ?= /usr/local
# Only an argument of make can name another. A SECKILL_TOOL that is left in the environment must not be shipped.
PACKED_TOOL := target/release/seckill

target/release/seckill: setup
	cargo build --release --locked --package seckill-cli

dist: module $(PACKED_TOOL) ## pack the module, the tool and their notices into dist/, with a checksum
	$(DEBUG_BUILD) --example commands_json --bin notices
	packaging/archive $(MODULE) $(PACKED_TOOL)

# Under sudo nothing is built: root has no Rust, and would leave files that only root can remove.
install: $(if $(SUDO_USER),,dist) ## install the module and the tool under PREFIX (/usr/local), for data in DATA_DIR
	PREFIX="$(PREFIX)" DESTDIR="$(DESTDIR)" DATA_DIR="$(DATA_DIR)" packaging/install

licences: ## check the licences of everything that the module and the tool link
	cargo run --quiet --locked --package seckill-notices >/dev/null

test-dist: dist ## run a sale from the unpacked archive, and from an installation
	SECKILL_PACKED_TOOL=$(PACKED_TOOL) cargo test --locked --workspace --test dist

MSRV := $(shell sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
OLDEST_RUST := .servers/rust-$(MSRV)

lint-msrv: setup $(OLDEST_RUST)/bin/cargo ## compile everything with the oldest Rust that the manual names
	PATH="$(CURDIR)/$(OLDEST_RUST)/bin:$$PATH" \
		cargo check --locked --target-dir target/msrv --workspace --all-targets

$(OLDEST_RUST)/bin/cargo:
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(OLDEST_RUST)" \
		--override-channels --channel conda-forge rust=$(MSRV)
