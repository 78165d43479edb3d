.PHONY: demo
demo: all
	@config/demo/run $(BUILD)
