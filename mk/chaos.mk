.PHONY: chaos

chaos: module ## strike private servers with random faults under a crowd (SEED=n SECONDS=n)
	SECKILL_MODULE=$(MODULE) cargo run --locked --package seckill-chaos -- \
		$(if $(SEED),--seed $(SEED)) $(if $(SECONDS),--seconds $(SECONDS))
