# Holds the ext4 disk model against a real file system. It needs root, and says so if it skips.
PACKAGES += e2fsprogs mount

EXT4_SEEDS ?= 200

.PHONY: test-ext4
test-ext4: $(BUILD)/check-ext4
	$(BUILD)/check-ext4 $(EXT4_SEEDS)

$(BUILD)/check-ext4: $(BUILD)/tests/ext4/check.o $(filter-out $(BUILD)/sim/cli/main.o,$(OBJECTS))
	@echo "  LINK  $@"
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

-include $(BUILD)/tests/ext4/check.d
