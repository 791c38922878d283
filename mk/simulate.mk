.PHONY: simulate mutants

# A seed alone repeats that one run; with SECONDS it is the first of many. With its assertions on,
# the module holds each record that it decides to the checks of a replica.
simulate: setup ## check the rules against their model with random runs: [SECONDS=60] [SEED=n]
	SIMULATE_SEED='$(SEED)' SIMULATE_SECONDS='$(or $(SECONDS),$(if $(SEED),0,60))' \
		cargo test --release --locked --package seckill --test simulator \
		--config profile.release.package.seckill.debug-assertions=true -- --nocapture

# SINCE picks the lines that have changed since that commit. cargo-mutants 27 adds to what ONLY picks
# every mutant that deletes a field from a struct.
mutants: module ## break the rules in one place at a time, and list what no test notices: [SINCE=rev] [ONLY=regex]
	@cargo mutants --version >/dev/null 2>&1 || { echo "Installing cargo-mutants"; cargo install --locked cargo-mutants; }
	$(if $(SINCE),git diff --no-ext-diff --no-color --output=target/mutants.diff '$(SINCE)' -- src)
	SECKILL_MODULE=$(MODULE) cargo mutants --output target $(if $(ONLY),--re '$(ONLY)') \
		$(if $(SINCE),--in-diff target/mutants.diff) \
		--cargo-arg=--package=seckill-fuzz-targets \
		--cargo-arg=--lib --cargo-arg=--test=simulator --cargo-arg=--test=fuzz --cargo-arg=--test=stories
