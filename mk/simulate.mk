.PHONY: simulate

# A seed alone repeats that one run; with SECONDS it is the first of many.
simulate: setup ## check the rules against their model with random runs: [SECONDS=60] [SEED=n]
	SIMULATE_SEED='$(SEED)' SIMULATE_SECONDS='$(or $(SECONDS),$(if $(SEED),0,60))' \
		cargo test --release --locked --package seckill --test simulator -- --nocapture
