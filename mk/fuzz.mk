.PHONY: fuzz lint-fuzz

FUZZ_TARGETS := arguments effect snapshot old_snapshot sheet

# No sanitizer: the targets run only safe code, and one would need a nightly compiler.
fuzz: setup ## fuzz arguments, effects, snapshots and tables (SECONDS=n for each)
	@cargo fuzz --version >/dev/null 2>&1 || { echo "Installing cargo-fuzz"; cargo install --locked cargo-fuzz; }
	for target in $(FUZZ_TARGETS); do \
		cargo fuzz run --sanitizer none $$target -- \
			-max_total_time=$(or $(SECONDS),60) -timeout=20 $(if $(SEED),-seed=$(SEED)) || exit; \
	done

# Clippy sees the targets' bodies through tests/fuzz. Running it here too would compile every
# dependency again, for entry points of one statement each.
lint-fuzz: ## check the format of fuzz/, which lies outside the workspace
	cargo fmt --manifest-path fuzz/Cargo.toml --check
