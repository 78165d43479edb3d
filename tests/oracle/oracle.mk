# make oracle [SEED=n] [SCENARIOS=n] records fresh scenarios from the JDK and replays them.
SCENARIOS ?= 200
ORACLE_SEED = $(or $(SEED),$(shell date +%s))

.PHONY: oracle
oracle: $(BUILD)/tests/unit/executor/test_oracle
	java tests/oracle/Oracle.java $(ORACLE_SEED) $(SCENARIOS) > $(BUILD)/scenarios.jsonl
	JOBPOOL_SCENARIOS=$(BUILD)/scenarios.jsonl CK_DEFAULT_TIMEOUT=0 $<
