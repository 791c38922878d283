# The archive, and installing from it.
.PHONY: dist install licences test-dist

PREFIX ?= /usr/local

dist: module tool ## pack the module, the tool and their notices into dist/, with a checksum
	$(DEBUG_BUILD) --example commands_json --bin notices
	packaging/archive $(MODULE) $(TOOL)

# Under sudo nothing is built: root has no Rust, and would leave files that only root can remove.
install: $(if $(SUDO_USER),,dist) ## install the module and the tool under PREFIX (/usr/local)
	PREFIX="$(PREFIX)" DESTDIR="$(DESTDIR)" packaging/install

licences: ## check the licences of everything that the module and the tool link
	cargo run --quiet --locked --package seckill-notices >/dev/null

test-dist: dist ## run a sale from the unpacked archive, and from an installation
	cargo test --locked --workspace --test dist
